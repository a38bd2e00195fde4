"""The former home of `formats.csv_sheet`."""

from .formats.csv_sheet import Cell, records_csv, to_csv

__all__ = ["Cell", "records_csv", "to_csv"]
