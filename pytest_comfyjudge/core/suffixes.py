"""What an image file's name ends in. Kept apart, so that asking imports no Pillow."""

SUFFIXES = frozenset(
    {".png", ".apng", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".gif", ".bmp"}
)
