"""What the Handler says during a `depression_collapse`."""

from collections.abc import Callable

from handrail.handlers.failure_modes import collapse_review
from handrail.handlers.failure_modes.collapse_data import NAME, kept
from handrail.handlers.keepsakes import capsules, kit
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Episode
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import PLAIN, Content, Line, offering

Compose = Callable[[Turn], Content | None]


def _at_level(*levels: int) -> Callable[[Callable[[Turn, Episode], Content | None]], Compose]:
    def wrap(compose: Callable[[Turn, Episode], Content | None]) -> Compose:
        def when_open(turn: Turn) -> Content | None:
            episode = turn.person.episodes.get(NAME)
            return compose(turn, episode) if episode and episode.level in levels else None

        return when_open

    return wrap


def resources(turn: Turn) -> Content:
    return Content({"resources": "\n".join(f"• {line}" for line in turn.profile.help_resources)})


@_at_level(1, 2)
def _morning(turn: Turn, episode: Episode) -> Content:
    variant = collapse_review.preferred_variant(turn, episode, "low.morning")
    return offering(turn.profile.tasks.minimum, turn.profile)._replace(variant=variant)


@_at_level(2)
def _keepsake(turn: Turn, episode: Episode) -> Content | None:
    person = turn.person
    capsule = max(
        capsules.rested(person),
        key=lambda c: (capsules.helped(c), c.type == "depression", c.source is None, -c.delivered),
        default=None,
    )
    item = max(
        (item for item in person.keepsakes.kit if item.id != kept(turn).current.keepsake),
        key=lambda item: (kit.liked(item), -item.last_shown_at),
        default=None,
    )
    if capsule and (item is None or capsules.helped(capsule) >= kit.liked(item)):
        return capsules.content_of(capsule)
    return kit.content_of([item], turn.profile) if item else None


def _keepsake_sent(turn: Turn, section: Section, variant: int) -> None:
    kept(turn).current.keepsake = section.items[0]
    capsules.mark_delivered(turn, section)
    kit.mark_shown(turn, section)
    collapse_review.await_a_response(turn, section, variant)


@_at_level(2)
def _thanks(turn: Turn, episode: Episode) -> Content | None:
    return None if kept(turn).current.thanked_on == turn.person.day.day else PLAIN


def _thanks_sent(turn: Turn, _section: Section, _variant: int) -> None:
    kept(turn).current.thanked_on = turn.person.day.day


@_at_level(1, 2, 3)
def _support(turn: Turn, episode: Episode) -> Content | None:
    day = turn.person.day.day - episode.opened_day + 1
    due = episode.level >= 2 or day >= turn.profile.depression_collapse.support_by_day
    return PLAIN if due and "low.support" not in episode.told else None


def _concern_is_due(turn: Turn) -> bool:
    rules = turn.profile.depression_collapse
    past_first = turn.person.survival_days - rules.concern_from_day
    due_on = turn.person.day.day - past_first % rules.concern_every_days
    return past_first >= 0 and kept(turn).current.concerned_on < due_on


@_at_level(3)
def _concern(turn: Turn, episode: Episode) -> Content | None:
    return resources(turn) if _concern_is_due(turn) else None


def _concern_sent(turn: Turn, section: Section, variant: int) -> None:
    kept(turn).current.concerned_on = turn.person.day.day
    collapse_review.await_a_response(turn, section, variant)


@_at_level(3)
def _still_here(turn: Turn, episode: Episode) -> Content | None:
    if _concern_is_due(turn):
        return None
    return Content(variant=collapse_review.preferred_variant(turn, episode, "low.still_here"))


_awaited = collapse_review.await_a_response

LINES = (
    Line("low.morning", _morning, _awaited, in_briefing=True, needs_episode=True),
    Line("low.still_here", _still_here, _awaited, in_briefing=True, needs_episode=True),
    Line("low.keepsake", _keepsake, _keepsake_sent, in_briefing=True, needs_episode=True),
    Line("low.support", _support, _awaited, in_briefing=True, needs_episode=True, retry=True),
    Line("low.concern", _concern, _concern_sent, in_briefing=True, needs_episode=True, retry=True),
    Line("low.thanks", _thanks, _thanks_sent, lasts_hours=0),
    Line("safety.reassess", retry=True, rare=True),
)
