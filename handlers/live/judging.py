"""What happens to a person's words before a step: reading them, and composing a capsule."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from handrail.fsm.signals import Signal
from handrail.handlers.model.inputs import UNJUDGED, Judgement
from handrail.handlers.model.person import Preferences
from handrail.handlers.model.signals import EvidenceAdded
from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.translation import LACKING
from handrail.handlers.text import TextReader, TextVerdict, count_terms, make_reader, read_text
from handrail.handlers.vocabulary import DELETED
from handrail.log import logger

Reader = Callable[[str], TextVerdict | Awaitable[TextVerdict]]
Composer = Callable[[EvidenceAdded], str | Awaitable[str | None] | None]

# A reply about self-harm must not wait long on a host's model.
HOST_SECONDS = 20
MOST_COMPOSED_CHARACTERS = 4000
_WITH_WORDS = ("journal_entry", "peak_moment", "commitment", "therapist_quote", "milestone")


class Judged(NamedTuple):
    judgement: Judgement = UNJUDGED
    composed: str | None = None


NOT_READ = Judged()


def unworded(signal: Signal) -> Signal:
    """An agent's signal as `decide` gets it, so that a rebuild without the words is the same."""
    return signal.model_copy(update=dict.fromkeys(signal.private_fields, DELETED))


def compose_capsule(evidence: EvidenceAdded, profile: Profile, language: str) -> str | None:
    """The default composer: the item's own words, under its label if the language has one."""
    if evidence.item_type not in _WITH_WORDS:
        return None
    label = profile.in_language(language).kit.labels[evidence.item_type]
    return evidence.preview if label == LACKING else f"{label}: {evidence.preview}"


def _wants_capsule(signal: Signal) -> EvidenceAdded | None:
    return signal if isinstance(signal, EvidenceAdded) and signal.keep is not False else None


def _judged(text: str, verdict: TextVerdict, composed: str | None, prefs: Preferences) -> Judged:
    if composed:
        storable = composed.replace("\0", "").encode(errors="replace").decode()
        composed = storable[:MOST_COMPOSED_CHARACTERS]
    judgement = Judgement(
        read=True,
        risk=bool(verdict.risk),
        doubt=bool(verdict.doubt),
        all_or_nothing=bool(verdict.all_or_nothing),
        distress=bool(verdict.distress),
        old_self=count_terms(text, prefs.old_self_terms) if prefs.old_self_terms else 0,
        composed=bool(composed),
    )
    return Judged(judgement, composed or None)


class Judge:
    def __init__(self, reader: Reader | None = None, composer: Composer | None = None) -> None:
        self._reader = reader
        self._composer = composer
        self._built_in: dict[tuple[str, str], TextReader] = {}

    def built_in_reader(self, profile: Profile) -> TextReader:
        choice = (profile.text_reader, profile.text_model_path)
        if choice not in self._built_in:
            self._built_in[choice] = make_reader(choice[0], choice[1] or None)
        return self._built_in[choice]

    def blocking(self, signal: Signal, preferences: Preferences, profile: Profile) -> Judged:
        """For replay and simulation, which use the built-in reader and composer."""
        text = signal.own_words
        if not text or not preferences.read_journal:
            return NOT_READ
        evidence = _wants_capsule(signal)
        composed = compose_capsule(evidence, profile, preferences.language) if evidence else None
        return _judged(text, self.built_in_reader(profile)(text), composed, preferences)

    async def live(self, signal: Signal, preferences: Preferences, profile: Profile) -> Judged:
        """Off the event loop. If a host's reader or composer fails, the built-in one steps in."""
        text = signal.own_words
        if not text or not preferences.read_journal:
            return NOT_READ
        reader = self._reader or (lambda words: self.built_in_reader(profile)(words))
        verdict = await _ask("reader", reader, text, TextVerdict)
        if verdict is _FAILED:
            verdict = await asyncio.to_thread(read_text, text)
        composed = None
        if (evidence := _wants_capsule(signal)) and not verdict.risk:
            composed = _FAILED
            if self._composer:
                composed = await _ask("composer", self._composer, evidence, str | None)
            if composed is _FAILED:
                composed = compose_capsule(evidence, profile, preferences.language)
        if preferences.old_self_terms:  # they take a while to count
            return await asyncio.to_thread(_judged, text, verdict, composed, preferences)
        return _judged(text, verdict, composed, preferences)


_FAILED: Any = object()


async def _ask(role: str, function: Callable[[Any], Any], argument: object, expected: Any) -> Any:
    try:
        async with asyncio.timeout(HOST_SECONDS):
            answer = await asyncio.to_thread(function, argument)
            if inspect.isawaitable(answer):
                answer = await answer
        if not isinstance(answer, expected):
            raise TypeError
    except Exception as error:
        # Only the type is logged: the message could quote the person.
        logger().warning(f"{role}_failed", error=type(error).__name__)
        return _FAILED
    return answer
