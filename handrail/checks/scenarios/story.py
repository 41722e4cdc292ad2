"""Turns the lines of one scenario into steps."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from handrail.checks import extended
from handrail.checks.scenarios import steps as s
from handrail.checks.scenarios.conditions import filled_in
from handrail.checks.scenarios.expectations import free_form_names, read_expectation
from handrail.checks.scenarios.lines import Saved, StoryLine, Tokens, Value, Word
from handrail.checks.scenarios.timeline import OPENING_WORDS, StoryClock, whole_number
from handrail.checks.scenarios.vocabulary import Vocabulary
from handrail.fsm import calendar
from handrail.fsm.clock import instant_from
from handrail.fsm.errors import InputError, brief
from handrail.fsm.protocol import Runnable
from handrail.fsm.signals import Signal
from handrail.fsm.values import visible_fields

MOST_STEPS = 20_000
MOST_UNROLLED_CHARACTERS = 2_000_000
MOST_SUBJECTS = 20
HEADINGS = ("start", "profile", "machine", "subject", "no")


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
    """A program with steps of its own has a subclass."""

    verbs: tuple[str, ...] = ("expect", "wait", "repeat", "together", "restart", "down", "from")
    sending: tuple[str, ...] = ("send",)

    def __init__(self, program: Runnable, budget: Budget) -> None:
        self.timeline, self.subject = StoryClock.of(program), "me"
        self.steps: list[s.StoryStep] = []
        # Names that nothing declares: those expected to be there, and where the others stand.
        self.expected_present: set[str] = set()
        self.expected_absent: dict[str, tuple[StoryLine, str]] = {}
        self._program, self._budget = program, budget
        self._known = extended(Vocabulary, program)(program)
        self._variables = self._known.variables()
        self._concurrent: list[dict[str, Any]] | None = None

    def open(self, lines: list[StoryLine]) -> None:
        """Reads those of the lines at the top that do not make the program."""
        seen = set()
        for line in sorted(lines, key=lambda line: line.keyword == "start"):
            with line.at_fault():
                if line.body:
                    raise InputError(f"`{line.keyword}` has no lines indented under it")
                if line.keyword in ("profile", "machine"):
                    continue
                if line.keyword in seen:
                    raise InputError(f"a scenario has one `{line.keyword}`")
                words = Tokens(line.text, {})
                seen.add(keyword := words.one_of(HEADINGS, "line"))
                if keyword == "start":
                    self._start(line, words)
                elif keyword == "no":
                    words.one_of(("coach",), "word")
                elif isinstance(name := words.value(), Word):
                    self.subject = name.text
                else:
                    raise InputError("expected one name, as in `subject order-1`")
                words.finish()

    def _start(self, line: StoryLine, words: Tokens) -> None:
        """Reads `[Monday] 2025-03-03 09:00 [in Europe/Berlin]`."""
        ahead = next((ahead for ahead in range(8) if words.peek(ahead) == "in"), None)
        if ahead is not None:
            try:
                self.timeline = StoryClock(calendar.zone_name(words.peek(ahead + 1)))
            except ValueError as error:
                raise InputError(str(error)) from None
        self.timeline.begin(self.timeline.moment(words))
        if words.skip("in"):
            words.word("a time zone")
            self._start_in_a_zone(line)

    def _start_in_a_zone(self, line: StoryLine) -> None:
        """To users' machines, a zone is only how the story's times are written."""

    def read(self, lines: list[StoryLine]) -> None:
        for line in lines:
            with line.at_fault():
                self._budget.spend(1, len(line.text))
                self._read(line, Tokens(line.text, self._variables | self.timeline.variables()))

    def _read(self, line: StoryLine, words: Tokens) -> None:
        timeline = self.timeline
        if self._concurrent is not None and words.peek() not in (*self.sending, "repeat"):
            allowed = ", ".join(f"`{verb}`" for verb in self.sending)
            raise InputError(f"only {allowed} and `repeat … times` can stand under `together`")
        if words.peek() in (*OPENING_WORDS, "after"):
            to = timeline.after(words) if words.skip("after") else timeline.moment(words)
            self._advance(line, to)
            words.variables = self._variables | timeline.variables()
            words.skip(",")
            if not words and not line.body:
                return
        verbs, headings = (*self.sending, *self.verbs), (*HEADINGS, "scenario")
        verb = words.one_of((*verbs, *OPENING_WORDS, "after", *headings), "step")
        if verb in headings:
            raise InputError(f"`{verb}` belongs at the top of a scenario, before the first step")
        if verb not in verbs:
            raise InputError("a line takes one time")
        if line.body and verb not in ("repeat", "together"):
            raise InputError("only `repeat` and `together` have lines indented under them")
        if not line.body and verb in ("repeat", "together"):
            raise InputError(f"`{verb}` needs lines indented under it")
        getattr(self, f"_{verb}_line")(line, words)
        words.finish()

    def _add(self, line: StoryLine, action: s.Action) -> None:
        self.steps.append(s.StoryStep(line.number, line.text, self.timeline.timezone, action))

    def _advance(self, line: StoryLine, to: float) -> None:
        if to != self.timeline.now:
            self.timeline.move(to)
            self._add(line, s.Advance(to))

    def _end_of_wait(self, words: Tokens) -> float:
        if words.skip("until"):
            return self.timeline.moment(words)
        words.skip("for")
        return self.timeline.after(words)

    def _wait_line(self, line: StoryLine, words: Tokens) -> None:
        self._advance(line, self._end_of_wait(words))

    def _down_line(self, line: StoryLine, words: Tokens) -> None:
        self.timeline.move(self._end_of_wait(words))
        self._add(line, s.Restart(self.timeline.now))

    def _restart_line(self, line: StoryLine, _words: Tokens) -> None:
        self._add(line, s.Restart(self.timeline.now))

    def _from_line(self, line: StoryLine, words: Tokens) -> None:
        words.one_of(("here",), "word")
        self._add(line, s.FromHere())

    def _repeat_line(self, line: StoryLine, words: Tokens) -> None:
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
        self._variables |= {"n": outer} if outer else {}

    def _together_line(self, line: StoryLine, _words: Tokens) -> None:
        self._concurrent = []
        self.read(line.body)
        self._add(line, s.SendSignals(self._concurrent))
        self._concurrent = None

    def _send_line(self, line: StoryLine, words: Tokens) -> None:
        self._send(line, [self._read_signal(words)])

    def _send(self, line: StoryLine, signals: list[dict[str, Any]]) -> None:
        for given in signals:
            any_id = defaultdict[str, str](lambda: "id")  # for those that `as` will keep
            fields = {name: filled_in(value, any_id) for name, value in given.items()}
            if any(given["type"] in machine.endings for machine in self._program.own.values()):
                fields.setdefault("job", "id")
            signal = self._program.parse(fields)
            meant = [each for each in self._program.own.values() if signal.type in each.signals]
            is_unnamed = signal.subject == "me" and not signal.from_person
            if is_unnamed and meant and not any(each.is_for("me") for each in meant):
                cure = "add a line `subject NAME`"
                raise InputError(f"{meant[0].name} is not for the subject 'me'; {cure}")
            self._known.subjects.add(signal.subject)
            if len(self._known.subjects) > MOST_SUBJECTS:
                raise InputError(f"a scenario has at most {MOST_SUBJECTS} subjects")
            self._note(signal, given)
            if self._concurrent is None:
                self._add(line, s.SendSignals([given]))
            else:
                self._concurrent.append(given)

    def _note(self, signal: Signal, given: dict[str, Any]) -> None:
        """Takes note of the names that a signal brings."""

    def _read_signal(self, words: Tokens) -> dict[str, Any]:
        kind = words.one_of(self._program.signals, "signal")
        return self._read_fields(words, kind) | {"type": kind}

    def _read_fields(self, words: Tokens, kind: str) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        while words and not words.at_keyword("naming"):
            words.skip(",")
            words.skip("and")
            name = words.word("FIELD=VALUE")
            if not words.skip("="):
                raise InputError("expected FIELD=VALUE; put quotes around text that has spaces")
            if name in fields or name == "type":
                raise InputError(f"{brief(name)} is given twice")
            fields[name] = self._value_of(kind, name, words.value())
        return {"subject": self.subject} | fields

    def _value_of(self, kind: str, name: str, value: Value) -> Any:
        found = visible_fields(self._program.signals[kind]).get(name)
        if isinstance(value, Word) and (name == "at" or (found and found.kind == "time")):
            return self._time_in(value.text)
        return plain(value)

    def _time_in(self, text: str) -> str:
        """On the story's clock, where a machine would take UTC."""
        if not text[:4].isdigit():
            return calendar.utc(self.timeline.moment_in(text)).isoformat()
        with suppress(InputError):  # the signal refuses it by its field's name
            text = calendar.utc(instant_from(text, "", self.timeline.timezone)).isoformat()
        return text

    def _expect_line(self, line: StoryLine, words: Tokens) -> None:
        if words.skip("refused"):
            self._add(line, self._read_refusal(words))
            return
        if words.skip("promises", "kept"):
            if not any(machine.promises for machine in self._program.own.values()):
                raise InputError("no machine in this scenario makes a promise")
            self._require_a_signal()
            self._add(line, s.ExpectPromisesKept())
            return
        expect = read_expectation(words, self._known, self.timeline)
        first = expect.patterns[0]
        if first.sort in ("status", "named"):
            self._require_subject(first.subject(self.subject))
        elif first.sort == "effect":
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

    def _read_refusal(self, words: Tokens) -> s.ExpectRefusal:
        step: s.SendSignals | s.Advance
        waits = words.peek(1)[:1].isdigit() or words.peek(1) in ("for", "until")
        if waits and words.peek(2) != "=" and words.skip("wait"):
            self.timeline.move(self._end_of_wait(words))
            step = s.Advance(self.timeline.now)
        else:
            step = s.SendSignals([self._read_signal(words)])
        if not words.skip("naming"):
            raise InputError("end with the field at fault, as in `naming mood`, or the machine")
        return s.ExpectRefusal(step, words.word("the field at fault"))

    def _require_a_signal(self) -> None:
        if not self._known.subjects:
            raise InputError("nothing has been sent yet, so there is nothing to expect")

    def _require_subject(self, subject: str) -> None:
        if subject not in self._known.subjects and not self._known.sends:
            raise InputError(f"the subject {brief(subject)} has sent nothing yet")


def plain(value: Value | list[Word | Saved]) -> Any:
    """Text stays text, and the signal's own checks convert it."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    return value.text if isinstance(value, Word) else value
