"""The step that trains, gates and promotes, and what it keeps."""
