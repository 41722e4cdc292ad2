"""Reads what a person's day needs besides their state: titles, and messages that still apply."""

from handrail.fsm.calendar import HOUR
from handrail.handlers.live.archive import ARCHIVE
from handrail.handlers.model.effects import Message
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.speaking.messages import deliverable, texts_wanted, with_words
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.today import Today, titles_wanted, today_of
from handrail.handlers.vocabulary import REMINDER
from handrail.persistence.outbox import newest_effects
from handrail.persistence.store import Transaction

MOST_MESSAGES = 20


def read(tx: Transaction, person: Person, program: CoachProgram, now: float) -> Today:
    rules = program.profile.gate
    since = now - max(rules.safety_lifetime_hours, rules.message_lifetime_hours) * HOUR
    rows = newest_effects(tx, person.origin, kinds=["message"], since=since, limit=MOST_MESSAGES)
    recent = (ARCHIVE.effect(*row) for row in reversed(rows))
    stored = [each for each in recent if isinstance(each, Message)]
    wanted = {*titles_wanted(person), *(text for each in stored for text in texts_wanted(each))}
    texts = load_texts(tx, person.subject, wanted)
    applying = filter(None, (deliverable(each, person, program, now, texts) for each in stored))
    # A later message takes the place of one like it, but a reminder only of the same habits'.
    latest = {(*m.keys, *m.tasks * (REMINDER in m.keys)): with_words(m, texts) for m in applying}
    return today_of(person, program, now, texts, sorted(latest.values(), key=lambda m: m.id))
