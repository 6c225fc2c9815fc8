"""Files, frames and settings into canonical columns, cut at `as_of`."""
