"""Rows into mergeable counts and sums."""
