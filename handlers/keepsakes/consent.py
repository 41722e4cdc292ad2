"""Asking whether a journal entry may be kept for a harder day, and taking the answer."""

from handrail.fsm.calendar import DAY
from handrail.handlers.keepsakes import evidence, kit
from handrail.handlers.model.effects import Section
from handrail.handlers.model.inputs import words_id
from handrail.handlers.model.person import Day, KitItem
from handrail.handlers.model.signals import KeepsakeChosen
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import QUOTED, Content, Line, answer
from handrail.handlers.vocabulary import CARETAKER

WEEK = 7 * DAY


def _waiting(turn: Turn) -> KitItem | None:
    """Today's latest entry, or else one that an earlier release kept without asking."""
    person = turn.person
    today = [item for _, item in person.today.candidates if item.type == "journal_entry"]
    earlier = [item for item in person.keepsakes.unasked if item.text and not item.times_shown]
    return today[-1] if today else earlier[0] if earlier else None


def consider_asking(turn: Turn) -> None:
    """Only on a good day, and after whatever else answers the signal."""
    person = turn.person
    if (person.today.candidates or person.keepsakes.unasked) and not (turn.late or person.paused):
        turn.say(LINE.key)


def _ask(turn: Turn) -> Content | None:
    person, rules, labels = turn.person, turn.profile.kit, turn.profile.actions
    lately = [at for at in person.keepsakes.asked_at if turn.now - at < WEEK]
    asked_today = any(at >= person.day.started_at for at in lately)
    item = _waiting(turn)
    if len(lately) >= rules.questions_a_week or asked_today or person.mode == CARETAKER:
        return None
    if (
        item is None
        or item.text is None
        or not evidence.is_good(turn, person.day)
        or evidence.is_low(turn)
    ):
        return None
    chosen = {"type": "keepsake_chosen", "item": item.id}
    actions = (labels.keep, {**chosen, "keep": True}), (labels.let_go, {**chosen, "keep": False})
    if item.text == words_id(person.signals):
        return Content(items=(item.id,), actions=actions)
    quotes = ((item.text, rules.excerpt_characters),)
    return Content({"words": QUOTED}, (), (item.id,), quotes, "earlier", actions)


def _asked(turn: Turn, section: Section, _variant: int) -> None:
    """An entry is asked about once. The answer counts whenever it comes."""
    today, keepsakes = turn.person.today, turn.person.keepsakes
    keepsakes.asked_at = (*keepsakes.asked_at, turn.now)[-7:]
    today.candidates = [each for each in today.candidates if each[1].id not in section.items]
    for item in keepsakes.unasked:
        item.times_shown += item.id in section.items


def choose(turn: Turn, signal: KeepsakeChosen, _day: Day) -> None:
    person = turn.person
    keepsakes, plan = person.keepsakes, person.safety_plan
    if not signal.keep:
        evidence.withdraw(turn, {signal.item})
        person.safety_plan, keepsakes.withdrawn_at_id = plan, person.ids
        evidence.note_time(keepsakes.let_go_at, [signal.item], turn.at)
        turn.say("reply.let_go")
        return
    if turn.at < keepsakes.let_go_at.get(signal.item, 0.0):
        return
    rows = [
        row for row in turn.judgement.evidence if row.item_type not in ("capsule", "safety_plan")
    ]
    if not rows:
        answer(turn, False, "not_found", "no_item")
    elif (row := rows[-1]).text_id in keepsakes.troubled:
        answer(turn, False, "not_found", "troubled_item")
    elif all(item.id != signal.item for item in keepsakes.kit) and kit.has_room(turn, signal.item):
        kind = "journal_entry" if row.item_type == "journal" else row.item_type
        keepsakes.unasked = [item for item in keepsakes.unasked if item.id != signal.item]
        evidence.curate(turn, row.id, KitItem(signal.item, kind, row.text_id, curated_by="user"))
        turn.say("reply.kept")


LINE = Line("kit.ask", _ask, _asked, lasts_hours=0)
