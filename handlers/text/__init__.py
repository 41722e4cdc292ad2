"""Reads a person's words for risk, distress, doubt and all-or-nothing thinking. It misses cases."""

from handrail.handlers.text.phrases import LANGUAGES
from handrail.handlers.text.readers import make_reader, read_text
from handrail.handlers.text.terms import count_terms
from handrail.handlers.text.verdict import TextReader, TextVerdict

__all__ = [
    "LANGUAGES",
    "TextReader",
    "TextVerdict",
    "count_terms",
    "make_reader",
    "read_text",
]
