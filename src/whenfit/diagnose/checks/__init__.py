"""Checks on the feeds. `registry.py` lists them, and `feed.py` runs them."""
