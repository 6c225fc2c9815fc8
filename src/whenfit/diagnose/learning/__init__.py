"""Running the corrector on a diagnosed log."""
