"""What the coach adds to a replay: later exports of a diary, its story, and the report."""

import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from handrail.cli.histories import Arrivals, Replay
from handrail.cli.terminal import warn
from handrail.fsm.errors import InputError, brief
from handrail.handlers.importers import History
from handrail.handlers.importers.revisions import Revision
from handrail.handlers.live.imported import stored_for, stored_zones
from handrail.handlers.reports.audience import Audience
from handrail.handlers.terminal.timeline import Timeline
from handrail.persistence.store import Transaction
from handrail.runtime.replay import Replayed
from handrail.runtime.runtime import Runtime


class CoachReplay(Replay):
    _revision: Revision | None = None

    def _read(self) -> tuple[History, Arrivals]:
        request, database, program = self.request, self.database, self.program
        if request.audience not in (None, *Audience):
            raise InputError(f"--for: {brief(request.audience)} is not operator or person")
        if request.report is not None:
            import_module("handrail.handlers.reports.dashboard")  # names a missing extra in time
        zones = {} if database.is_new else database.read(stored_zones)
        history = database.view.read_files(
            request.files, self.options, program.signals, known_zones=zones
        )
        if request.audience == Audience.PERSON and len(history.subjects) != 1:
            raise InputError(
                f"--for person needs one subject, and these files have {len(history.subjects)}"
            )
        if database.is_new or not any(report.coverage for report in history.reports):
            return history, history
        if stored := database.read(lambda tx: stored_for(tx, self.options.subject or "me")):
            self._revision = Revision(history, *stored, time.time())
        return history, history if self._revision is None else self._revision

    def _story(self, detailed: Sequence[str]) -> Timeline:
        caveat = next((report.caveat for report in self.history.reports if report.caveat), None)
        caveats = {self.options.subject or "me": caveat} if caveat else {}
        return Timeline(detailed, self.program, caveats)

    async def _stored(self, runtime: Runtime) -> None:
        for warning in () if self._revision is None else self._revision.warnings:
            warn(f"warning: {warning}")
        if report := self.request.report:
            await runtime.store.read(lambda tx: self._write_report(tx, report))
            warn(f"wrote {report}")

    def _advise(self, replayed: Replayed, how: str = "in full") -> None:
        if any(each.coverage for each in self.history.reports):
            warn("Nothing was sent: that is what the coach would have said at the time.")
        coached = any(status.coached for status in replayed.statuses)
        super()._advise(replayed, "day by day" if coached else how)

    def _write_report(self, tx: Transaction, path: Path) -> None:
        from handrail.handlers.reports.build import build
        from handrail.handlers.reports.dashboard import render
        from handrail.handlers.reports.files import replacing

        asked = self.request.audience
        subject = self.history.subjects[0] if asked == Audience.PERSON else None
        report = build(tx, now=time.time(), subject=subject)
        audience = Audience(asked or ("operator" if report["subject"] is None else "person"))
        with replacing(path) as file:
            file.write(render(tx, report, audience, db=self.request.db))
