"""The largest inputs accepted. Anything larger is refused before it is decoded."""

MAX_PIXELS = 150_000_000
MAX_FRAMES = 2_000
MAX_VIDEO_FRAMES = 10_000
MAX_PROMPT_CHARACTERS = 100_000
