"""What may be saved or shown of a log's own values."""

FEWEST_NAMED_ROWS = 10
"""A category is named only where this many rows hold it. Statistical offices hide table cells of about this size."""
