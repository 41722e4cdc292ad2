"""The coach's sections of an explanation, for a terminal."""

from rich.text import Text

from handrail.checks.explanation import MachineStanding
from handrail.cli.describe import one_line
from handrail.cli.explanation_page import ExplanationPage, Rows
from handrail.handlers.review.explanation import Explanation


class CoachExplanationPage(ExplanationPage):
    _found: Explanation

    def _sections(self) -> dict[str, Rows]:
        where, steps, *outlook = super()._sections().items()
        own = {
            "Open flags": self._flags(),
            "Recent low days": self._low_days(),
            "Habits": self._habits(),
        }
        withheld = ("Withheld in the last week", self._held_back())
        return dict([where, *own.items(), steps, withheld, *outlook])

    def _matters_if_empty(self, title: str) -> bool:
        return self._found.coached and title not in ("Open flags", "Recent low days", "Habits")

    def _since(self, standing: MachineStanding) -> str:
        is_episode = standing in self._found.machines[2:] and not standing.own
        return " in an episode open" * is_episode + super()._since(standing)

    def _flags(self) -> Rows:
        for flag in self._found.flags:
            since = self._wall(flag.since)
            line = f"{flag.state} since {since}; urgency: {flag.urgency}; id: {flag.flag}"
            if flag.times > 1:
                line += f"\nIt was raised {flag.times} times."
            if flag.overdue_at:
                line += f"\nUnless taken, it is overdue on {self._wall(flag.overdue_at)}."
            yield Text(flag.reason, "bold"), Text(line)

    def _low_days(self) -> Rows:
        for label, reported in (("Reported low", True), ("Only presumed low", False)):
            if days := [
                f"{day.date:%a %d %b}" for day in self._found.low_days if day.reported == reported
            ]:
                yield (
                    label,
                    ", ".join(days) + ("" if reported else "\nNothing was reported on these."),
                )

    def _habits(self) -> Rows:
        for each in self._found.habits:
            line = one_line(each.reason)
            if each.reminder_at:
                line += f"\nNext reminder, if on offer: {self._wall(each.reminder_at)}"
            yield Text(one_line(each.habit), "bold"), Text(line)

    def _held_back(self) -> Rows:
        for held in self._found.withheld:
            times = "" if held.times == 1 else f", {held.times} times"
            more = f"\nThat was for {' and '.join(held.machines)}." if held.machines else ""
            more += f"\nIt waits for {held.waits_for}." if held.waits_for else ""
            yield (
                self._wall(held.last_at),
                Text.assemble((held.key, "bold"), f"{times}, by {held.rule}: {held.reason}{more}"),
            )
