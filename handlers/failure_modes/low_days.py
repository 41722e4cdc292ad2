"""What the Handler says during a `depression_collapse`."""

from collections.abc import Callable

from handrail.fsm.calendar import DAY
from handrail.handlers.daily import watch
from handrail.handlers.daily.offers import least_tasks
from handrail.handlers.daily.watch import CONCERN, has_support
from handrail.handlers.failure_modes import collapse_review
from handrail.handlers.failure_modes.collapse_data import NAME, kept
from handrail.handlers.keepsakes import capsules, kit
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import PLAIN, Content, Line, resources, suggesting
from handrail.handlers.vocabulary import ACUTE, MOOD_LOG

Compose = Callable[[Turn], Content | None]


def _at_level(*levels: int) -> Callable[[Callable[[Turn, Episode], Content | None]], Compose]:
    def wrap(compose: Callable[[Turn, Episode], Content | None]) -> Compose:
        def when_open(turn: Turn) -> Content | None:
            episode = turn.person.episodes.get(NAME)
            return compose(turn, episode) if episode and episode.level in levels else None

        return when_open

    return wrap


def _is_a_morning_to_speak(turn: Turn, episode: Episode) -> bool:
    """Daily comfort wears thin, so in a long collapse it comes twice a week."""
    past = (
        turn.person.day.day - episode.opened_day - turn.profile.depression_collapse.daily_for_days
    )
    return past < 0 or past % 7 in (2, 6)


def _keeps_going(person: Person) -> bool:
    """Yesterday or today had more in it than a check-in and medicine."""
    done = {task for day in (*person.days[-1:], person.day) for task in day.tasks} - {MOOD_LOG}
    return any(not (terms := person.habit(task)) or not terms.essential for task in done)


@_at_level(1, 2)
def _morning(turn: Turn, episode: Episode) -> Content | None:
    if not _is_a_morning_to_speak(turn, episode):
        return None
    tasks, going = least_tasks(turn.person, turn.program, turn.now), _keeps_going(turn.person)
    content = suggesting(tasks, turn)
    if not tasks or content.case:
        return content._replace(case="going_no_tasks" if going else "no_tasks")
    return content._replace(case="going" if going else None)


@_at_level(2)
def _keepsake(turn: Turn, episode: Episode) -> Content | None:
    person = turn.person
    if not _is_a_morning_to_speak(turn, episode):
        return None
    capsule = max(
        capsules.rested(person),
        key=lambda c: (capsules.helped(c), c.type == "depression", c.source is None, -c.delivered),
        default=None,
    )
    item = max(
        (item for item in kit.fit_to_show(person) if item.id != kept(turn).current.keepsake),
        key=lambda item: (kit.liked(item), -item.last_shown_at, item.text is not None),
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
    return (
        None
        if turn.person.today.comforted or kept(turn).current.thanked_on == turn.person.day.day
        else PLAIN
    )


def _thanks_sent(turn: Turn, _section: Section, _variant: int) -> None:
    kept(turn).current.thanked_on = turn.person.day.day
    turn.person.today.comforted = True


def _said_lately(turn: Turn) -> bool:
    """Episodes can follow one another closely, and the same advice each time would be nagging."""
    last = turn.person.last_said.get("low.support", 0.0)
    return turn.now - last < turn.profile.depression_collapse.concern_every_days * DAY


def _support_sent(turn: Turn, section: Section, variant: int) -> None:
    turn.person.last_said[section.key] = turn.now
    collapse_review.await_a_response(turn, section, variant)


@_at_level(1, 2, 3)
def _support(turn: Turn, episode: Episode) -> Content | None:
    day = turn.person.day.day - episode.opened_day + 1
    due = episode.level >= 2 or day >= turn.profile.depression_collapse.support_by_day
    # The follow-up to risk, and the message of concern, say more and say it better.
    covered = turn.person.risk == ACUTE or _concern_is_due(turn) or _said_lately(turn)
    return (
        PLAIN
        if due and not (covered or has_support(turn)) and "low.support" not in episode.told
        else None
    )


def _concern_is_due(turn: Turn) -> bool:
    """Deep in a collapse, or after many low days that no collapse has covered."""
    person, rules = turn.person, turn.profile.depression_collapse
    if person.risk == ACUTE:
        return False  # its follow-up gives the same help
    past_first = person.survival_days - rules.concern_from_day
    due_on = person.day.day - past_first % rules.concern_every_days
    deep = person.depression_level == 3 and past_first >= 0 and not has_support(turn)
    lately = turn.now - person.last_said.get(CONCERN, 0.0) < rules.concern_every_days * DAY / 2
    in_collapse = deep and kept(turn).current.concerned_on < due_on and not lately
    return in_collapse or watch.concern_is_due(turn)


def _concern(turn: Turn) -> Content | None:
    # Silent days are only presumed to be low, so the message must not claim that they were.
    silent = turn.person.silent_days >= turn.profile.flags.silent_days and not turn.replying
    case = "silent" if silent else "supported" if has_support(turn) else None
    return resources(turn)._replace(case=case) if _concern_is_due(turn) else None


def _concern_sent(turn: Turn, section: Section, variant: int) -> None:
    turn.person.last_said[CONCERN] = turn.now
    if NAME in turn.person.episodes:
        kept(turn).current.concerned_on = turn.person.day.day
        collapse_review.await_a_response(turn, section, variant)


@_at_level(3)
def _still_here(turn: Turn, episode: Episode) -> Content | None:
    if _concern_is_due(turn) or not _is_a_morning_to_speak(turn, episode):
        return None
    return Content(case="going" if _keeps_going(turn.person) else None)


def _reassess(turn: Turn) -> Content:
    return Content(case="supported" if has_support(turn) else None)


_awaited = collapse_review.await_a_response

LINES = (
    Line("low.morning", _morning, _awaited, in_briefing=True, needs_episode=True),
    Line("low.still_here", _still_here, _awaited, in_briefing=True, needs_episode=True),
    Line("low.keepsake", _keepsake, _keepsake_sent, in_briefing=True, needs_episode=True),
    Line("low.support", _support, _support_sent, in_briefing=True, needs_episode=True, retry=True),
    Line("low.concern", _concern, _concern_sent, in_briefing=True, needs_episode=True, retry=True),
    Line("low.thanks", _thanks, _thanks_sent, lasts_hours=0),
    Line("safety.reassess", _reassess, retry=True, rare=True),
)
