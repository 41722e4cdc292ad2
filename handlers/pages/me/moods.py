"""Asking which face each of a diary's own-named moods stands for."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from fastapi import Response

from handrail.handlers.pages.me.visit import Visit

MOST_ASKED = 40
_FIELD = "mood:"
_SCORES = ("1", "3", "5", "8", "10")  # those of Daylio's own five


def ask_about_moods(visit: Visit, names: Iterable[str]) -> Response:
    """With 422, so that the browser keeps the file to send it again."""
    return visit.show("moods", 422, names=list(names)[:MOST_ASKED], field=_FIELD, scores=_SCORES)


def mood_scores(form: Mapping[str, Any]) -> dict[str, float]:
    answers = ((key, value) for key, value in form.items() if key.startswith(_FIELD))
    return {unquote(key[len(_FIELD) :]): float(score) for key, score in answers if score in _SCORES}
