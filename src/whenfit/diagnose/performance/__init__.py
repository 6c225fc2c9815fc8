"""What a model's outcomes say of it."""
