"""A refit's benefit, its funding, and the plan as a whole."""
