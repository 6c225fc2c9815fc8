"""Rows into bins and sums that merge."""
