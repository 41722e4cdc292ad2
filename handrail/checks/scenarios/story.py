"""Turns the lines of one scenario into steps."""

from dataclasses import dataclass
from typing import Any

from handrail.checks.scenarios import steps as s
from handrail.checks.scenarios.conditions import filled_in
from handrail.checks.scenarios.expectations import free_form_names, read_expectation
from handrail.checks.scenarios.lines import Line, Saved, Value, Word, Words, listed, placed
from handrail.checks.scenarios.shapes import shapes
from handrail.checks.scenarios.timeline import OPENING_WORDS, Timeline, whole_number
from handrail.fsm import calendar
from handrail.fsm.errors import InputError, brief
from handrail.handlers.model.effects import EFFECT_KINDS
from handrail.handlers.model.habit_signals import HabitSet
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import SIGNAL_TYPES, Settings, TaskSignal

MOST_STEPS = 20_000
MOST_UNROLLED_CHARACTERS = 2_000_000
MOST_SUBJECTS = 20

_MARKS = ("private", "discreet", "shared", "restorative", "anchor")
_VERBS = ("send", "done", "expect", "wait", "repeat", "together", "restart", "down", "from")
_HEADINGS = ("start", "profile", "machine", "scenario")
_LISTS = (
    *("quiet_hours", "private_hours", "work_hours", "rest_days", "weekend_days"),
    *("watched_domains", "old_self_terms", "evidence_ids", "days", "remind_at"),
)


@dataclass
class Budget:
    """What is left of one file's limits."""

    steps: int = MOST_STEPS
    characters: int = MOST_UNROLLED_CHARACTERS

    def spend(self, steps: int, characters: int = 0) -> None:
        self.steps -= steps
        self.characters -= characters
        if self.steps < 0 or self.characters < 0:
            raise InputError(
                f"with its repeats written out, the file is over {MOST_STEPS:,} steps or 2 MB"
            )


class Story:
    def __init__(self, source: str, program: CoachProgram, budget: Budget) -> None:
        profile = program.profile
        self.timeline = Timeline(profile.defaults.timezone)
        self.steps: list[s.Step] = []
        # Names that nothing declares: those expected to be there, and where the others stand.
        self.expected_present: set[str] = set()
        self.expected_absent: dict[str, tuple[Line, str]] = {}
        self._source, self._program, self._budget = source, program, budget
        self._tasks = set(profile.catalogue)
        self._evidence: set[str] = set()
        self._subjects: set[str] = set()
        self._habits: set[str] = set()
        self._shapes = shapes(program, self._tasks, self._evidence, self._subjects, self._habits)
        catalogue = profile.catalogue.items()
        lists = {mark: [name for name, task in catalogue if getattr(task, mark)] for mark in _MARKS}
        lists["minimum"] = list(profile.tasks.minimum)
        self._variables: dict[str, Value] = {
            name: [Word(task) for task in tasks] for name, tasks in lists.items()
        }
        self._concurrent: list[dict[str, Any]] | None = None

    def start(self, line: Line) -> None:
        """Reads `start [Monday] 2025-03-03 09:00 [in Europe/Berlin]`."""
        words = Words(line.text, {})
        words.skip("start")
        ahead = next((ahead for ahead in range(8) if words.peek(ahead) == "in"), None)
        if ahead is not None:
            try:
                self.timeline = Timeline(calendar.zone_name(words.peek(ahead + 1)))
            except ValueError as error:
                raise InputError(str(error)) from None
        self.timeline.begin(self.timeline.moment(words))
        if words.skip("in"):
            words.word("a time zone")
            self._send(line, [{"type": "settings", "timezone": self.timeline.timezone}])
        words.finish()

    def read(self, lines: list[Line]) -> None:
        for line in lines:
            with placed(self._source, line):
                self._budget.spend(1, len(line.text))
                self._read(line, Words(line.text, self._variables | self.timeline.variables()))

    def _read(self, line: Line, words: Words) -> None:
        timeline = self.timeline
        if self._concurrent is not None and words.peek() not in ("send", "done", "repeat"):
            raise InputError("only `send`, `done` and `repeat … times` can stand under `together`")
        if words.peek() in (*OPENING_WORDS, "after"):
            to = timeline.after(words) if words.skip("after") else timeline.moment(words)
            self._advance(line, to)
            words.use(self._variables | timeline.variables())
            words.skip(",")
            if not words and not line.body:
                return
        verb = words.one_of((*_VERBS, *OPENING_WORDS, "after", *_HEADINGS), "step")
        if verb in _HEADINGS:
            raise InputError(f"`{verb}` belongs at the top of a scenario, before the first step")
        if verb not in _VERBS:
            raise InputError("a line takes one time")
        if line.body and verb not in ("repeat", "together"):
            raise InputError("only `repeat` and `together` have lines indented under them")
        if not line.body and verb in ("repeat", "together"):
            raise InputError(f"`{verb}` needs lines indented under it")
        getattr(self, f"_{verb}_line")(line, words)
        words.finish()

    def _add(self, line: Line, action: s.Action) -> None:
        self.steps.append(s.Step(line.number, line.text, self.timeline.timezone, action))

    def _advance(self, line: Line, to: float) -> None:
        if to != self.timeline.now:
            self.timeline.move(to)
            self._add(line, s.Advance(to))

    def _end_of_wait(self, words: Words) -> float:
        if words.skip("until"):
            return self.timeline.moment(words)
        words.skip("for")
        return self.timeline.after(words)

    def _wait_line(self, line: Line, words: Words) -> None:
        self._advance(line, self._end_of_wait(words))

    def _down_line(self, line: Line, words: Words) -> None:
        self.timeline.move(self._end_of_wait(words))
        self._add(line, s.Restart(self.timeline.now))

    def _restart_line(self, line: Line, _words: Words) -> None:
        self._add(line, s.Restart(self.timeline.now))

    def _from_line(self, line: Line, words: Words) -> None:
        words.one_of(("here",), "word")
        self._add(line, s.FromHere())

    def _repeat_line(self, line: Line, words: Words) -> None:
        rounds = whole_number(words)
        unit = words.one_of(("times", "days", "weeks", "time", "day", "week"), "unit")
        days = {"time": 0, "day": 1, "week": 7}[unit.removesuffix("s")]
        if not 1 <= rounds <= MOST_STEPS:
            raise InputError(f"a repeat has 1 to {MOST_STEPS:,} rounds")
        if days and self._concurrent is not None:
            raise InputError("no time passes under `together`; repeat so many `times`")
        outer, first = self._variables.get("n"), self.timeline.today
        for done in range(rounds):
            if days and done:
                midnight = calendar.wall_instant(first + done * days, 0, self.timeline.timezone)
                self._advance(line, midnight)
            self._variables["n"] = Word(str(done + 1))
            self.read(line.body)
        del self._variables["n"]
        if outer is not None:
            self._variables["n"] = outer

    def _together_line(self, line: Line, _words: Words) -> None:
        signals: list[dict[str, Any]] = []
        self._concurrent = signals
        self.read(line.body)
        self._concurrent = None
        self._add(line, s.Send(signals))

    def _send_line(self, line: Line, words: Words) -> None:
        self._send(line, [self._read_signal(words)])

    def _done_line(self, line: Line, words: Words) -> None:
        if self._concurrent is None and words.skip("what", "is", "offered"):
            self._require_subject("me")
            self._add(line, s.DoOffered())
            return
        tasks = listed(words.value())
        while words.skip(","):
            tasks += listed(words.value())
        if not tasks:
            raise InputError("`done` needs a task")
        fields = self._read_fields(words, "task_completed")
        self._budget.spend(len(tasks) - 1, len(tasks) * len(str(fields)))
        signals = [fields | {"type": "task_completed", "task": _plain(task)} for task in tasks]
        self._send(line, signals)

    def _send(self, line: Line, signals: list[dict[str, Any]]) -> None:
        for given in signals:
            signal = self._program.parse(
                {name: filled_in(value, _AnyId()) for name, value in given.items()}
            )
            self._subjects.add(signal.subject)
            if len(self._subjects) > MOST_SUBJECTS:
                raise InputError(f"a scenario has at most {MOST_SUBJECTS} subjects")
            if isinstance(signal, TaskSignal):
                self._tasks.add(signal.task)
            if isinstance(signal, HabitSet):
                self._tasks.add(signal.habit)
                self._habits.add(signal.habit)
            for plan in getattr(signal, "day_plans", ()):
                self._tasks.update(plan.tasks)
            if "evidence_id" in given and signal.type in SIGNAL_TYPES:
                self._evidence.add(given["evidence_id"])
            if isinstance(signal, Settings) and signal.timezone and signal.subject == "me":
                self.timeline.timezone = signal.timezone
            if self._concurrent is None:
                self._add(line, s.Send([given]))
            else:
                self._concurrent.append(given)

    def _read_signal(self, words: Words) -> dict[str, Any]:
        kind = words.one_of(self._program.signals, "signal")
        return self._read_fields(words, kind) | {"type": kind}

    def _read_fields(self, words: Words, kind: str) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        declared = {
            name for each in self._program.own.values() for name in each.signals.get(kind, ())
        }
        while words and not words.at_keyword("naming"):
            words.skip(",")
            words.skip("and")
            name = words.word("FIELD=VALUE")
            if not words.skip("="):
                raise InputError("expected FIELD=VALUE; put quotes around text that has spaces")
            if name in fields or name == "type":
                raise InputError(f"{brief(name)} is given twice")
            value = words.value()
            if name in declared:  # a machine's own field, whatever it is called
                fields[name] = _plain(value)
                continue
            is_time = name == "at" or (name == "until" and kind != "day_excused")
            if is_time and isinstance(value, Word) and not _is_iso(value.text):
                value = Word(calendar.utc(self.timeline.moment_in(value.text)).isoformat())
            fields[name] = _plain(listed(value) if name in _LISTS else value)
        return fields

    def _expect_line(self, line: Line, words: Words) -> None:
        if words.skip("refused"):
            self._add(line, self._read_refusal(words))
            return
        if words.skip("promises", "kept"):
            if not any(machine.promises for machine in self._program.own.values()):
                raise InputError("no machine in this scenario makes a promise")
            self._require_a_signal()
            self._add(line, s.ExpectPromisesKept())
            return
        expect = read_expectation(words, self._shapes, self.timeline)
        first = expect.patterns[0]
        if first.thing in ("status", *s.NAMED):
            self._require_subject(s.subject_of(first))
        elif first.thing in EFFECT_KINDS:
            self._require_a_signal()
        if expect.save_as is not None:
            known = self._variables | self.timeline.variables() | {"n": Word("")}
            if not isinstance(known.get(expect.save_as, Saved("")), Saved):
                raise InputError(f"{brief(expect.save_as)} is a name that is taken")
            self._variables[expect.save_as] = Saved(expect.save_as)
        for name, where, present in free_form_names(expect):
            if present:
                self.expected_present.add(name)
            else:
                self.expected_absent.setdefault(name, (line, where))
        self._add(line, expect)

    def _read_refusal(self, words: Words) -> s.ExpectRefusal:
        step: s.Send | s.Advance
        waits = words.peek(1)[:1].isdigit() or words.peek(1) in ("for", "until")
        if waits and words.peek(2) != "=" and words.skip("wait"):
            self.timeline.move(self._end_of_wait(words))
            step = s.Advance(self.timeline.now)
        else:
            step = s.Send([self._read_signal(words)])
        if not words.skip("naming"):
            raise InputError("end with the field at fault, as in `naming mood`, or the machine")
        return s.ExpectRefusal(step, words.word("the field at fault"))

    def _require_a_signal(self) -> None:
        if not self._subjects:
            raise InputError("nothing has been sent yet, so there is nothing to expect")

    def _require_subject(self, subject: str) -> None:
        if subject not in self._subjects:
            raise InputError(f"the subject {brief(subject)} has sent nothing yet")


class _AnyId(dict[str, str]):
    """Stands in for the ids that `as` will keep, while signals are checked."""

    def __missing__(self, name: str) -> str:
        return "id"


def _is_iso(text: str) -> bool:
    return text[:4].isdigit()


def _plain(value: Value | list[Word | Saved]) -> Any:
    """Text stays text, and the signal's own checks convert it."""
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.text if isinstance(value, Word) else value
