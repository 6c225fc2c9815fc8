"""Whether a candidate may replace the incumbent."""
