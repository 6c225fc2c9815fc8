"""Other tools' tables, as ordinary tables and settings."""
