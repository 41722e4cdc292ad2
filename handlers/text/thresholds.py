"""Turns a model's score into `risk` and `distress`."""

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from math import inf, log
from pathlib import Path

from handrail.handlers.text.phrases import Entry
from handrail.handlers.text.verdict import TextVerdict

THRESHOLDS_FILE = Path(__file__).with_name("thresholds.json")
LONG_WORDS = 50

# Suicide forums are full of plain sadness, so the models take it for risk. An entry with no word
# about dying or leaving needs a higher score, and enough words to tell by.
_TOPIC = re.compile(
    r" (die|dying|dead|death|kill\w*|suicid\w*|overdos\w*|pills|goodbyes?|bye|rope|noose|gun|hang"
    r"|hanging|jump|jumping|bridge|blades?|wrists?|cutting|attempt\w*|exist\w*|born|disappear\w*"
    r"|end (it|this|my|everything|things)|ending|be gone|way out|through with|last (day|night)"
    r"|(it|this|all|pain|everything|life) (to|would|will) (end|stop|be over)"
    r"|(not|no|why|point|tired|sick)( \w+){0,5} (live|living|alive|be here|be around)"
    r"|morir\w*|muer\w+|matar\w*|desaparec\w+|existir|(no|de|sin)( \w+){0,4} (vivir|viviendo)) "
)
_OFF_TOPIC_DISCOUNT = 0.75
_OFF_TOPIC_LEAST_WORDS = 20
# More words are more chances of a false alarm, so a score falls with the log of the length. It
# stops falling at some point, or nothing in a long entry could ever flag.
_LENGTH_DISCOUNT, _FULL_SCORE_WORDS, _LOWEST_SCORE_WORDS = 0.6, 100, 800


def as_distress(score: float, entry: Entry) -> float:
    words = min(max(entry.words, _FULL_SCORE_WORDS), _LOWEST_SCORE_WORDS)
    return score - _LENGTH_DISCOUNT * log(words / _FULL_SCORE_WORDS)


def as_risk(score: float, entry: Entry) -> float:
    score = as_distress(score, entry)
    if _TOPIC.search(f"{entry.unexplained} "):
        return score
    return score - _OFF_TOPIC_DISCOUNT if entry.words >= _OFF_TOPIC_LEAST_WORDS else -inf


@dataclass(frozen=True)
class Thresholds:
    """Each is for short entries, and then for long ones."""

    risk: list[float]
    distress: list[float]

    def add_to(self, phrases: TextVerdict, entry: Entry, score: float) -> TextVerdict:
        long = entry.words >= LONG_WORDS
        risk = phrases.risk or as_risk(score, entry) > self.risk[long]
        distress = phrases.distress or (
            not risk and as_distress(score, entry) > self.distress[long]
        )
        return replace(phrases, risk=risk, distress=distress)


@cache
def shipped(reader: str) -> Thresholds:
    return Thresholds(**json.loads(THRESHOLDS_FILE.read_text("utf-8"))[reader])
