"""Tables into one `History` of what was known at an instant."""
