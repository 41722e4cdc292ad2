from importlib.resources import as_file, files

from handrail.cli import options as o
from handrail.cli.histories import ReplayRequest, run_replay
from handrail.handlers.importers import ReadOptions

PANEL = "Try it"


def command(
    db: o.OptionalDb = None,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Replay a made-up month that passes through every mode and identity status.

    Example: handrail demo --db demo.db
    """
    own = o.machines_of(machines)
    with as_file(files("handrail.handlers.terminal") / "demo.jsonl") as story:
        run_replay(
            ReplayRequest([story], ReadOptions(), db, profile, own, as_json=as_json, report=report)
        )
