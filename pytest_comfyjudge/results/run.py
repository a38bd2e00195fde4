from .tally import Line as Line  # MOVED
from .tally import Tally as Run  # MOVED  # noqa: F401
