"""Reads a person's words for risk, distress, doubt and all-or-nothing thinking. It misses cases."""

from handrail.text.phrases import LANGUAGES, read_text
from handrail.text.readers import make_reader
from handrail.text.terms import count_terms
from handrail.text.verdict import TextReader, TextVerdict

read_phrases = read_text  # the name that the runtime knows it by

__all__ = [
    "LANGUAGES",
    "TextReader",
    "TextVerdict",
    "count_terms",
    "make_reader",
    "read_phrases",
    "read_text",
]
