"""Reads what people bring: JSON signals, chat transcripts, check-in tables, Daylio and Loop."""

from handrail.importers.history import Arrival, History
from handrail.importers.options import ReadOptions
from handrail.importers.reading import read_history
from handrail.importers.report import FileReport

__all__ = ["Arrival", "FileReport", "History", "ReadOptions", "read_history"]
