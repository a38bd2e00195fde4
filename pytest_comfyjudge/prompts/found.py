from .reading import Unreadable as Unreadable  # MOVED
