"""The generated example project."""
