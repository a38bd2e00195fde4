"""Two sets of results, paired and compared."""

from .files import read_results
from .result import Comparison
from .study import compare_records

__all__ = ["Comparison", "compare_records", "read_results"]
