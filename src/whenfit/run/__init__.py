"""Kept for the one name that stored MLflow versions import."""
