"""Files, folders, queries and frames into tables."""
