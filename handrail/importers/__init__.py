"""Reads the files that people bring: JSON signals, check-in tables, Daylio and Loop exports."""

from handrail.importers.history import Arrival, History
from handrail.importers.options import ReadOptions
from handrail.importers.reading import read_history
from handrail.importers.report import FileReport

__all__ = ["Arrival", "FileReport", "History", "ReadOptions", "read_history"]
