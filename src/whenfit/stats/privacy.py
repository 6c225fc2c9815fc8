"""What may be saved or shown of a log's own values."""

FEWEST_NAMED_ROWS = 10
"""A category is named only where this many rows hold it. Statistical offices hide table cells of about this size."""

PLACEHOLDERS = frozenset(
    ["", "-", "-1", "?", "default", "missing", "n/a", "nan", "none", "null", "undefined", "unk", "unknown", "unset"]
)
"""What feeds write for "no value", in lower case. These tell of nobody, so they are named however rare."""
