"""The parts of a live step."""
