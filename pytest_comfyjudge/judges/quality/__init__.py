"""The quality judge: the rating that people would give a generated image."""
