from .embedded import with_seed as with_seed  # MOVED
