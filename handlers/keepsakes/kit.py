"""The crisis kit: gathered in good times, and shown in doubtful ones."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from handrail.handlers.keepsakes.capsules import NEUTRAL_RATING
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import KitItem, Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking.lines import PLAIN, QUOTED, Actions, Content, Line, answer
from handrail.handlers.vocabulary import CARETAKER

SHOWING_ORDER = (
    "journal_entry",
    "peak_moment",
    "photo",
    "voice_recording",
    "commitment",
    "therapist_quote",
    "milestone",
)
MOST_CHOSEN = 100
OWN_WORDS = ("journal_entry", "commitment", "peak_moment")  # the most personal first
PICTURES_AND_SOUND = ("photo", "voice_recording")


def _row(person: Person, item: KitItem) -> str:
    return f"{person.origin}-k-{item.id}"


def _streak_in_words(item: KitItem, profile: Profile) -> str | None:
    return f"{item.streak} {profile.kit.streak_words}" if item.streak else None


def add(turn: Turn, item: KitItem) -> None:
    kit, item.added_on = turn.person.keepsakes.kit, item.added_on or turn.person.day.day
    kit[:] = [*(each for each in kit if each.id != item.id), item]
    turn.record(
        "kit_items",
        _row(turn.person, item),
        item_type=item.type,
        source_id=item.id,
        text_id=item.text,
        label=_streak_in_words(item, turn.profile),
        curated_by=item.curated_by,
        added_at=turn.now,
        times_shown=0,
    )
    while len(kit) > turn.profile.kit.most_items and (spare := _most_spare(kit)):
        remove(turn, spare)


def has_room(turn: Turn, item_id: str) -> bool:
    """For one more that the person chose. If there is none, they are told."""
    kit = turn.person.keepsakes.kit
    if sum(item.curated_by != "handler" and item.id != item_id for item in kit) < MOST_CHOSEN:
        return True
    answer(turn, False, "kit_full", "kit_full", most=MOST_CHOSEN)
    return False


def remove(turn: Turn, item: KitItem) -> None:
    turn.person.keepsakes.kit.remove(item)
    remove_row(turn, item)


def remove_row(turn: Turn, item: KitItem) -> None:
    turn.remove("kit_items", _row(turn.person, item))


def _most_spare(kit: list[KitItem]) -> KitItem | None:
    """Never one that the person chose. Rotating out the commonest type keeps the kit varied."""
    alike = Counter(item.type for item in kit)
    first_recording = next((item for item in kit if item.type == "voice_recording"), None)
    return min(
        (item for item in kit if item.curated_by == "handler"),
        key=lambda item: (
            alike[item.type] == 1,
            item is first_recording,
            -alike[item.type],
            liked(item),
        ),
        default=None,
    )


def liked(item: KitItem) -> int:
    return item.rating - NEUTRAL_RATING if item.rating else 0


def fit_to_show(person: Person) -> list[KitItem]:
    """A count of days is no comfort in a collapse, and a bare label is none at any time."""
    return [
        item
        for item in person.keepsakes.kit
        if (not person.depression_level if item.streak else item.text or item.added_on)
    ]


def selection(person: Person, profile: Profile) -> list[KitItem]:
    kit, most = fit_to_show(person), profile.kit.most_shown
    recordings = [item for item in kit if item.type == "voice_recording"]
    waiting = sorted(
        kit, key=lambda item: (liked(item) < 0, item.last_shown_at, SHOWING_ORDER.index(item.type))
    )
    own = next((item for kind in OWN_WORDS for item in waiting if item.type == kind), None)
    seen = next((item for item in waiting if item.type in PICTURES_AND_SOUND), None)
    chosen: list[KitItem] = []

    def is_new_type(item: KitItem) -> bool:
        return all(each.type != item.type for each in chosen)

    # The filter is lazy, so it sees what has been chosen by the time it reaches each item.
    for item in chain(filter(None, (own, seen)), filter(is_new_type, waiting), waiting):
        # A recording means most as a pair: the first beside the latest.
        pair = item.type == "voice_recording" and is_new_type(item)
        for each in (recordings[0], recordings[-1]) if pair else (item,):
            if each not in chosen and len(chosen) < most:
                chosen.append(each)
    return sorted(chosen, key=lambda item: (SHOWING_ORDER.index(item.type), kit.index(item)))


def describe(item: KitItem, profile: Profile, label: str | None = None) -> str:
    label = label or profile.kit.labels[item.type]  # type: ignore[index]
    detail = QUOTED if item.text is not None else _streak_in_words(item, profile)
    if detail or not item.added_on:
        return f"{label}: {detail}" if detail else label
    return profile.kit.dated.format(label=label, date=profile.words.date(item.added_on))


def quotes_of(items: Sequence[KitItem], profile: Profile) -> tuple[tuple[int, int], ...]:
    most = profile.kit.excerpt_characters
    return tuple((item.text, most) for item in items if item.text is not None)


def content_of(items: Sequence[KitItem], profile: Profile) -> Content:
    """Content that shows items, as `{items}` or as `{words}`."""
    lines = "\n".join(f"• {describe(item, profile)}" for item in items)
    ids = tuple(item.id for item in items)
    actions = ways_out(items, profile) if len(items) > 1 else ()
    values = {"items": lines, "words": lines}
    return Content(values, (), ids, quotes_of(items, profile), actions=actions)


def ways_out(items: Sequence[KitItem], profile: Profile) -> Actions:
    """A button for each, named without the person's words, which a stored message never holds."""

    def name(item: KitItem) -> str:
        label = profile.kit.entry if item.type == "journal_entry" else None
        return describe(replace(item, text=None), profile, label)

    return tuple(
        (
            profile.actions.take_out_item.format(item=name(item)),
            {"type": "keepsake_chosen", "item": item.id, "keep": False},
        )
        for item in items
    )


def compose_selection(turn: Turn) -> Content | None:
    items = selection(turn.person, turn.profile)
    return content_of(items, turn.profile) if items else None


def mark_shown(turn: Turn, section: Section, _variant: int = 0) -> None:
    keepsakes = turn.person.keepsakes
    for item in keepsakes.kit:
        if item.id in section.items:
            item.times_shown += 1
            item.last_shown_at, keepsakes.kit_offered_at = round(turn.now), turn.now
            row = _row(turn.person, item)
            turn.record("kit_items", row, times_shown=item.times_shown, last_shown_at=turn.now)


def rate(turn: Turn, item_id: str, score: int) -> None:
    for item in turn.person.keepsakes.kit:
        if item.id == item_id:
            item.rating = score
            turn.record("kit_items", _row(turn.person, item), user_effectiveness_rating=score)


def _ask_for_an_item(turn: Turn) -> Content | None:
    person, rules = turn.person, turn.profile.kit
    if person.tally.days_practised < rules.prompt_after_days or person.mode == CARETAKER:
        return None
    if person.ramp or (person.last_mood or 10) <= turn.profile.flags.low_mood:
        return None  # these are the harder days
    kit = person.keepsakes.kit
    thin = len(kit) < rules.enough_items or len({item.type for item in kit}) < rules.enough_types
    return PLAIN if thin else None


LINES = (
    Line("kit.prompt", _ask_for_an_item, in_briefing=True, rare=True),
    Line("kit.items", compose_selection, mark_shown),
)
