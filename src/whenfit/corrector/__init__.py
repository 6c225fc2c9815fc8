"""Corrections: learning them from a log, and applying them."""
