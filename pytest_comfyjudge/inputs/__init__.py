"""Files, arrays and metadata in; pixels and prompts out."""
