"""The prompt that made a file, with a module for each tool's format."""
