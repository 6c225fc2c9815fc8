"""Where refits are worth their cost."""
