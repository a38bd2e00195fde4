"""What users stored with earlier releases. The files in `files/` are never written again."""
