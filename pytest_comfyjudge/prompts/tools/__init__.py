"""A module for each tool's way of storing its prompt. `read` gives None for another tool's file."""
