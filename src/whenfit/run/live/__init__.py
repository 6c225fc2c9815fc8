"""The parts of a live step. `run/apply.py` joins them."""
