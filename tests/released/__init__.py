"""What users of a released version depend on. The files in `files/` are never written again."""
