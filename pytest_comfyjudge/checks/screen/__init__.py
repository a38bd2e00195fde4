"""Pixel checks that need no model. They run before any judge, on every frame."""
