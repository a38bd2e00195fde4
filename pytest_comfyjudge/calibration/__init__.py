"""Set thresholds from a person's own good and bad labels."""

from .labelled import Labelled, from_records
from .result import Calibration
from .sheet import read_scores
from .study import calibrate

__all__ = ["Calibration", "Labelled", "calibrate", "from_records", "read_scores"]
