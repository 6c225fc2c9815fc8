"""Learning corrections from scored rows."""
