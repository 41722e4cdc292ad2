"""What the coach adds to the general commands."""

from rich.table import Table

from handrail.cli.view import View
from handrail.handlers.model.effects import Status
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.terminal import describe


class CoachView(View):
    reader = "handrail.handlers.importers:read_history"
    replay = "handrail.handlers.terminal.replay:CoachReplay"
    state_name = staticmethod(describe.state_name)
    is_notable = staticmethod(describe.is_notable)
    describe = staticmethod(describe.describe)

    def default_zone(self, program: CoachProgram) -> str:
        return program.profile.defaults.timezone

    def zone_of(self, status: Status) -> str:
        return status.timezone

    def status_table(self, status: Status, *, in_full: bool = False) -> Table:
        return describe.status_table(status, with_help=in_full)


VIEW = CoachView()
