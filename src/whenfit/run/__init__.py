"""The public calls: each reads, computes and returns a result."""
