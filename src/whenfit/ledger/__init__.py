"""The append-only record of every decision, in SQLite or PostgreSQL."""
