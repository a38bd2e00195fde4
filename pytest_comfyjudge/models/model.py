# MOVED
from typing import Any

from .handle import Handle

Model = Handle[Any]
