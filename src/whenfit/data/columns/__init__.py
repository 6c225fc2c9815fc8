"""A table's own columns into canonical ones."""
