"""Joining outcomes to the log."""
