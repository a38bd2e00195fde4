# MOVED
from .hub import content_hash as content_hash
