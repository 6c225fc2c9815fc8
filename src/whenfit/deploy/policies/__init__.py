"""Rules for which models to refit, and what they may know."""
