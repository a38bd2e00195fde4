"""CLIP beside torch."""
