"""Counts into metrics."""
