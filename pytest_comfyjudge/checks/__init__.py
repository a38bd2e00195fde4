"""Checks state facts about an image. A new one is one more file in this folder."""
