"""Sets of images side by side: which is better, and how sure that is."""
