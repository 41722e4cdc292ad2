"""Evidence of how far the person has come, and which of it joins the kit."""

from collections.abc import Iterable
from copy import copy

from handrail.fsm.calendar import MINUTE
from handrail.handlers.keepsakes import capsules, kit
from handrail.handlers.model.inputs import composed_id, words_id
from handrail.handlers.model.person import Day, KitItem, Person
from handrail.handlers.model.signals import CapsuleWritten, EvidenceAdded, Journal
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import Content, answer
from handrail.handlers.vocabulary import CARETAKER

ALWAYS_KEPT = frozenset({"milestone", "commitment", "therapist_quote"})
OWN_IDS = "handrail:"  # keeps the Handler's items apart from those that a host names
MILESTONES_KEPT = 6
CANDIDATES_KEPT = 10
TROUBLED_KEPT = 100
TIMES_KEPT = 32
EVERY_ITEM = ""
CLOCKS_DIFFER = 10 * MINUTE  # at most, between a person's devices


def register(turn: Turn, item: KitItem, amount: float = 0.0, *, counts: bool = True) -> str:
    """Writes the row through which an item and its words can be found and deleted."""
    row, keepsakes = turn.new_id(), turn.person.keepsakes
    turn.record(
        "evidence",
        row,
        evidence_id=item.id,
        item_type=item.type,
        amount=amount,
        added_at=turn.at,
        signal=turn.person.signals,
        text_id=item.text,
        counted=counts,
        # A capsule, a safety plan or an entry outside the kit can be deleted by its id alone.
        is_evidence=item.type not in ("journal", "capsule", "safety_plan"),
    )
    if item.text and is_troubled(turn):
        keepsakes.troubled = (*keepsakes.troubled, item.text)[-TROUBLED_KEPT:]
    if counts:
        keepsakes.counts[item.type] = keepsakes.counts.get(item.type, 0) + 1
        keepsakes.invested += amount
    return row


def item_of(turn: Turn, signal: EvidenceAdded) -> KitItem:
    text = words_id(turn.person.signals) if signal.preview else None
    return KitItem(signal.evidence_id, signal.item_type, text)


def journal_item(person: Person) -> KitItem:
    return KitItem(f"{OWN_IDS}journal-{person.signals}", "journal", words_id(person.signals))


def is_good(turn: Turn, day: Day) -> bool:
    return day.proud or (day.mood or 0) >= turn.profile.kit.good_mood


def is_low(turn: Turn) -> bool:
    person = turn.person
    today = bool(person.moods) and person.moods[-1][0] >= person.day.started_at
    return today and person.moods[-1][1] <= turn.profile.depression_collapse.drained_mood


def is_troubled(turn: Turn) -> bool:
    """Words about self-harm or hopelessness are never handed back, even if asked for."""
    return turn.judgement.risk or turn.judgement.distress


def _is_untroubled(turn: Turn) -> bool:
    """Whether an entry is fit to hand back in a crisis. One that nobody read could say anything."""
    judgement = turn.judgement
    troubled = is_troubled(turn) or judgement.doubt or judgement.all_or_nothing
    return judgement.read and not (troubled or is_low(turn) or turn.person.mode == CARETAKER)


def _may_keep(turn: Turn, item: KitItem, asked: bool | None) -> bool:
    """Someone who asked for it is told why not, unless they need help more than a reason."""
    if asked and turn.judgement.distress and not turn.judgement.risk:
        answer(turn, False, "not_found", "troubled_item")
    return not is_troubled(turn) and (not asked or kit.has_room(turn, item.id))


def note_time(times: dict[str, float], items: Iterable[str], at: float) -> None:
    """Of a choice about items, which an older signal that a phone sends late must not undo."""
    for item in items:
        times[item] = max(at, times.pop(item, 0.0))
    for item in [*times][:-TIMES_KEPT]:
        del times[item]


def add_evidence(turn: Turn, signal: EvidenceAdded, day: Day) -> None:
    item, keepsakes = item_of(turn, signal), turn.person.keepsakes
    deleted_at = max(keepsakes.deleted_at.get(name, 0.0) for name in (item.id, EVERY_ITEM))
    if turn.at < deleted_at - CLOCKS_DIFFER:
        turn.dropped_texts += (item.text,) if item.text else ()
        return
    item.added_on = day.day
    is_new = not turn.judgement.evidence
    row = register(turn, item, signal.amount or 0.0, counts=is_new)
    was_let_go = turn.at < keepsakes.let_go_at.get(item.id, 0.0)
    if signal.keep is False or was_let_go or not _may_keep(turn, item, signal.keep):
        withdraw(turn, {item.id})
        return
    if is_new:
        _highlight(turn, item)
    if item.type == "milestone" and not turn.late:
        turn.say("reply.milestone")
    if item.type == "journal_entry" and not signal.keep:
        _consider_asking(turn, row, item)
        return
    deserved = item.type in ALWAYS_KEPT or is_good(turn, day)
    if signal.keep:
        item.curated_by = "both" if deserved else "user"
    if not (signal.keep or deserved):
        _await_a_good_day(turn, row, item)
        return
    curate(turn, row, item)
    if turn.judgement.composed and item.text is not None and is_new:
        kind = "peak_moment_capture" if item.type == "peak_moment" else "motivation_letter"
        capsules.store(turn, kind, composed_id(item.text), source=item.id)
        turn.keeps_composed = True


def add_journal_entry(turn: Turn, signal: Journal, day: Day) -> None:
    """A good mood says nothing about what an entry holds, so only the person can keep one."""
    if not signal.text:
        return
    item = journal_item(turn.person)
    row = register(turn, item)
    item.type, item.added_on = "journal_entry", day.day
    if signal.keep and _may_keep(turn, item, True):
        item.curated_by = "user"
        curate(turn, row, item)
    elif signal.keep is None:
        _consider_asking(turn, row, item)


def _consider_asking(turn: Turn, row: str, item: KitItem) -> None:
    if item.text and _is_untroubled(turn):
        _await_a_good_day(turn, row, item)
        review_candidates(turn)


def add_capsule(turn: Turn, signal: CapsuleWritten) -> None:
    text = words_id(turn.person.signals)
    capsule = capsules.store(turn, signal.capsule_type, text)
    register(turn, KitItem(capsule, "capsule", text), counts=False)
    turn.say("reply.capsule")


def _await_a_good_day(turn: Turn, row: str, item: KitItem) -> None:
    candidates = turn.person.today.candidates
    if not turn.late and len(candidates) < CANDIDATES_KEPT:
        candidates.append((row, item))


def review_candidates(turn: Turn) -> None:
    """If the day is good, what was added today joins the kit. An entry waits to be asked about."""
    today = turn.person.today
    if today.candidates and is_low(turn):
        today.candidates = [each for each in today.candidates if each[1].type != "journal_entry"]
    elif today.candidates and is_good(turn, turn.person.day):
        for row, item in today.candidates:
            if item.type != "journal_entry":
                curate(turn, row, item)
            else:  # it is evidence of a good day, and goes when all evidence is deleted
                turn.record("evidence", row, is_evidence=True)
        today.candidates = [each for each in today.candidates if each[1].type == "journal_entry"]


def curate(turn: Turn, row: str, item: KitItem) -> None:
    kit.add(turn, item)
    turn.record("evidence", row, is_evidence=True)
    highlights = turn.person.keepsakes.highlights
    if item.type == "photo":
        highlights["photo"] = copy(item)
    elif item.type == "therapist_quote" or (item.type == "journal_entry" and item.text):
        highlights["quote"] = copy(item)


def _highlight(turn: Turn, item: KitItem) -> None:
    keepsakes = turn.person.keepsakes
    if item.type == "milestone":
        keepsakes.milestones = [*keepsakes.milestones, copy(item)][-MILESTONES_KEPT:]
    elif item.type == "voice_recording":
        keepsakes.highlights.setdefault("first_recording", copy(item))
        keepsakes.highlights["latest_recording"] = copy(item)
    elif item.type == "photo":
        keepsakes.highlights.setdefault("photo", copy(item))


def withdraw(turn: Turn, ids: set[str]) -> None:
    """Takes items out of everything that could show them."""
    today, keepsakes = turn.person.today, turn.person.keepsakes
    for item in [item for item in keepsakes.kit if item.id in ids]:
        kit.remove(turn, item)
    for item in [item for item in keepsakes.unasked if item.id in ids]:
        keepsakes.unasked.remove(item)
        kit.remove_row(turn, item)
    if turn.person.safety_plan and turn.person.safety_plan.id in ids:
        turn.person.safety_plan = None
    today.candidates = [(row, item) for row, item in today.candidates if item.id not in ids]
    keepsakes.milestones = [item for item in keepsakes.milestones if item.id not in ids]
    keepsakes.highlights = {
        k: item for k, item in keepsakes.highlights.items() if item.id not in ids
    }
    keepsakes.capsules = [c for c in keepsakes.capsules if c.id not in ids and c.source not in ids]


def mark_streak(turn: Turn) -> None:
    """Makes a milestone of each streak length that the person reaches for the first time."""
    person = turn.person
    keepsakes, streak = person.keepsakes, person.streak
    for days in turn.profile.kit.streak_milestones:
        if keepsakes.longest_marked_streak < days <= streak:
            keepsakes.longest_marked_streak = days
            item = KitItem(f"{OWN_IDS}streak-{days}", "milestone", streak=days)
            _highlight(turn, item)
            curate(turn, register(turn, item), item)
            if not turn.late and not person.paused:
                turn.say("reply.milestone")


def what_remains(turn: Turn) -> Content:
    """Everything that a broken streak did not take away, as `{evidence}`."""
    person, profile = turn.person, turn.profile
    keepsakes = person.keepsakes
    counts, words = keepsakes.counts, profile.words
    practised = person.tally.days_practised + bool(person.day.tasks)
    lines = [words.counted(practised, "days_practised")]
    if keepsakes.invested:
        lines.append(words.invested.format(amount=words.money(keepsakes.invested)))
    if entries := counts.get("journal_entry", 0) + counts.get("journal", 0):
        lines.append(words.counted(entries, "journal_entries"))
    if recordings := counts.get("voice_recording", 0):
        lines.append(words.counted(recordings, "recordings"))
    lines += [kit.describe(item, profile) for item in keepsakes.milestones]
    shown = [*keepsakes.milestones, *keepsakes.highlights.values()]
    return Content(
        {"evidence": "\n".join(f"• {line}" for line in lines)},
        items=tuple(dict.fromkeys(item.id for item in shown)),
        quotes=kit.quotes_of(keepsakes.milestones, profile),
        actions=kit.ways_out(list({item.id: item for item in shown}.values()), profile),
    )
