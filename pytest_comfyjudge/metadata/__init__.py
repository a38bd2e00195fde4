"""The prompt and the seed that a file or a sheet carries."""
