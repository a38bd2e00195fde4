# MOVED
from .failures import explained as explained
