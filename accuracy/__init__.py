"""The judges, measured against people's ratings."""
