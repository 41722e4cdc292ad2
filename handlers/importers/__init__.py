"""Reads what people bring: JSON signals, chat transcripts, check-in tables, Daylio and Loop."""

from handrail.handlers.importers.history import History
from handrail.handlers.importers.options import ReadOptions
from handrail.handlers.importers.reading import read_history
from handrail.reading.history import Arrival
from handrail.reading.report import FileReport

__all__ = ["Arrival", "FileReport", "History", "ReadOptions", "read_history"]
