"""The CLIP backbone and the aesthetic head."""
