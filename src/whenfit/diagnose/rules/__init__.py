"""The rules that lead to a verdict."""
