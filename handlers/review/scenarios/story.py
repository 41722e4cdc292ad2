"""The steps of a scenario that only the coach has, and the names that its signals bring."""

from typing import Any

from handrail.checks.scenarios import steps as s
from handrail.checks.scenarios.lines import StoryLine, Tokens, Value, Word, listed
from handrail.checks.scenarios.story import Story, plain
from handrail.fsm.errors import InputError
from handrail.fsm.signals import Signal
from handrail.handlers.model.habit_signals import HabitSet
from handrail.handlers.model.signals import SIGNAL_TYPES, Settings, TaskSignal
from handrail.handlers.review.scenarios.vocabulary import CoachVocabulary

_LISTS = (
    *("quiet_hours", "private_hours", "work_hours", "rest_days", "weekend_days"),
    *("watched_domains", "old_self_terms", "evidence_ids", "days", "remind_at"),
)


class CoachStory(Story):
    sending = ("send", "done")
    _known: CoachVocabulary

    def _start_in_a_zone(self, line: StoryLine) -> None:
        settings = {"type": "settings", "subject": self.subject, "timezone": self.timeline.timezone}
        self._send(line, [settings])

    def _done_line(self, line: StoryLine, words: Tokens) -> None:
        if self._concurrent is None and words.skip("what", "is", "offered"):
            self._require_subject(self.subject)
            self._add(line, s.Do(self._complete_what_is_offered))
            return
        tasks = listed(words.value())
        while words.skip(","):
            tasks += listed(words.value())
        if not tasks:
            raise InputError("`done` needs a task")
        fields = self._read_fields(words, "task_completed")
        self._budget.spend(len(tasks) - 1, len(tasks) * len(str(fields)))
        self._send(line, [fields | {"type": "task_completed", "task": plain(t)} for t in tasks])

    async def _complete_what_is_offered(self, coach: Any) -> None:
        for task in (await coach.status(self.subject)).offered_tasks:
            await coach.send({"type": "task_completed", "subject": self.subject, "task": task})

    def _note(self, signal: Signal, given: dict[str, Any]) -> None:
        known = self._known
        if isinstance(signal, TaskSignal):
            known.tasks.add(signal.task)
        if isinstance(signal, HabitSet):
            known.tasks.add(signal.habit)
            known.habits.add(signal.habit)
        for plan in getattr(signal, "day_plans", ()):
            known.tasks.update(plan.tasks)
        if "evidence_id" in given and signal.type in SIGNAL_TYPES:
            known.evidence.add(given["evidence_id"])
        if isinstance(signal, Settings) and signal.timezone and signal.subject == self.subject:
            self.timeline.timezone = signal.timezone

    def _value_of(self, kind: str, name: str, value: Value) -> Any:
        if kind in SIGNAL_TYPES and name in SIGNAL_TYPES[kind].model_fields:
            if name in _LISTS:
                return plain(listed(value))
            if isinstance(value, Word) and value.text[:4].isdigit():
                return value.text  # the coach reads a time on each person's own clock
            if isinstance(value, Word) and name == "until" and kind != "day_excused":
                return self._time_in(value.text)
        return super()._value_of(kind, name, value)
