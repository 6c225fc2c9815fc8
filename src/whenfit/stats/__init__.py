"""Losses, the corrector, the time axis and array helpers. Nothing here reads a table."""
