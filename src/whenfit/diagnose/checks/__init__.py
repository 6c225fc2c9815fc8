"""Checks on the feeds."""
