"""Reads a person's words for risk, doubt and all-or-nothing thinking. It will miss cases."""

from handrail.text.phrases import read_phrases
from handrail.text.readers import make_reader
from handrail.text.terms import count_terms
from handrail.text.verdict import TextReader, TextVerdict

__all__ = ["TextReader", "TextVerdict", "count_terms", "make_reader", "read_phrases"]
