"""Where models and corrections are kept."""
