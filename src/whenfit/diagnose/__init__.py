"""Metrics into verdicts and incidents."""
