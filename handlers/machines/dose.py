"""One dose of an essential habit. Each has an instance of its own, which its habit keeps."""

from handrail.fsm.api import Edge, Machine, State, guard
from handrail.fsm.calendar import HOUR, MINUTE
from handrail.handlers.habits import doses
from handrail.handlers.model import occasions as on
from handrail.handlers.model.habit_state import Dose
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import (
    DOSE_MACHINE,
    DUE,
    MISSED,
    PUT_OFF,
    REMINDED,
    SKIPPED,
    TAKEN,
)

OPEN, WAITING, SETTLED = "open", (DUE, PUT_OFF), (TAKEN, SKIPPED)


def _dose(turn: Turn) -> Dose:
    dose: Dose = turn.detail[1]
    return dose


def _ends_at(turn: Turn) -> float:
    return doses.ends_at(turn.person, *turn.detail)


@guard("the next dose's time has come")
def is_overtaken(turn: Turn) -> bool:
    return turn.now >= _ends_at(turn)


@guard("its time has come")
def has_come(turn: Turn) -> bool:
    at = doses.reminder_at(turn.person, _dose(turn))
    return at is not None and at <= turn.now


@guard(f"its time came at most {doses.REMINDED_FOR // HOUR} hours ago, and the next dose's has not")
def is_in_time(turn: Turn) -> bool:
    at, now = doses.reminder_at(turn.person, _dose(turn)), turn.now + turn.delay
    return (
        at is not None
        and at <= turn.now
        and now <= at + doses.REMINDED_FOR
        and now < _ends_at(turn)
    )


@guard("it asks for a time after the dose's own, and is no repeat")
def asks_for_later(turn: Turn) -> bool:
    dose, wait = _dose(turn), turn.signal.minutes * MINUTE
    repeats = dose.state == PUT_OFF and wait == dose.wait
    is_stale = turn.at < dose.reminded_at  # it was sent offline, before the latest reminder
    return turn.at + wait > doses.time_of(turn.person, dose) and not (repeats or is_stale)


@guard("it was put off, and has not been reminded since")
def was_put_off(turn: Turn) -> bool:
    return bool(_dose(turn).wait)


@guard("it had been reminded")
def was_reminded(turn: Turn) -> bool:
    return bool(_dose(turn).reminded_at)


def remind(turn: Turn) -> None:
    _dose(turn).reminded_at = turn.now
    end_the_wait(turn)


def let_it_pass(turn: Turn) -> None:
    _dose(turn).since = turn.now
    end_the_wait(turn)


def end_the_wait(turn: Turn) -> None:
    _dose(turn).wait = 0.0


def put_off(turn: Turn) -> None:
    dose = _dose(turn)
    dose.wait = turn.signal.minutes * MINUTE
    dose.until = turn.at + dose.wait


def forget_the_ticks(turn: Turn) -> None:
    _dose(turn).ticks = ()


# fmt: off
DOSE: Machine[Turn] = Machine(DOSE_MACHINE, [
    State(OPEN, states=[DUE, REMINDED, PUT_OFF]), TAKEN, SKIPPED, MISSED,
], [
    Edge(WAITING,                 on.DOSE_TIME,    REMINDED, is_in_time,     remind,           "remind"),
    Edge(WAITING,                 on.DOSE_TIME,    DUE,      has_come,       let_it_pass,      "too_late"),
    Edge(OPEN,                    on.DOSE_TIME,    MISSED,   is_overtaken,   (),               "miss"),
    Edge(OPEN,                    on.DOSE_PUT_OFF, PUT_OFF,  asks_for_later, put_off,          "put_off"),
    Edge((OPEN, SKIPPED, MISSED), on.DOSE_TAKEN,   TAKEN,    None,           forget_the_ticks, "take"),
    Edge((OPEN, MISSED),          on.DOSE_SKIPPED, SKIPPED,  None,           (),               "skip"),
    Edge(SETTLED,                 on.DOSE_UNDONE,  PUT_OFF,  was_put_off,    (),               "undo"),
    Edge((*SETTLED, PUT_OFF),     on.DOSE_UNDONE,  REMINDED, was_reminded,   end_the_wait,     "undo"),
    Edge((*SETTLED, PUT_OFF),     on.DOSE_UNDONE,  DUE,      None,           end_the_wait,     "undo"),
], silent=True)
# fmt: on
