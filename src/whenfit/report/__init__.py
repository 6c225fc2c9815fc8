"""Results, and their terminal, notebook and JSON forms. No statistics."""
