"""Refit budgets where change rates are known."""
