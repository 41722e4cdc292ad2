"""Reads what people bring: JSON signals, chat transcripts, check-in tables, Daylio and Loop."""

from handrail.handlers.importers.history import Arrival, History
from handrail.handlers.importers.options import ReadOptions
from handrail.handlers.importers.reading import read_history
from handrail.handlers.importers.report import FileReport

__all__ = ["Arrival", "FileReport", "History", "ReadOptions", "read_history"]
