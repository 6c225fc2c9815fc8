"""Users' code that fits models, and the adapters for it."""
