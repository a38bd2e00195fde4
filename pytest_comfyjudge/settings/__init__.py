"""The table of settings, and the parsers of their values."""
