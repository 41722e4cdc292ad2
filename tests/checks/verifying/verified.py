"""Machines for the tests of `verify`, and a quick way to its checks of users' machines."""

import tomllib

from handrail.checks.verify import check_machines
from handrail.handlers.assembly import load_program
from tests.fsm.support import APPROVAL

__all__ = ["APPROVAL", "PAIN_FLARE", "RETRY", "findings", "searched"]

PAIN_FLARE = """
name = "pain_flare"
initial = "calm"
outranks = "work_stress"

[signals]
check_in = { pain = "number?" }

[states.calm]
on.check_in = { if = "signal.pain >= 7", to = "flare" }

[states.flare]
coach = { mode = "caretaker", forbid = ["pressure"], intensity = 1, protect_streak = true }
enter = { say = "flare.gentle" }
on.check_in = { if = "signal.pain <= 3", to = "calm", do = { activate = "flare_recovery" } }

[messages."flare.gentle"]
text = ["That sounds like a painful day. Rest is the plan."]

[ramps]
flare_recovery = [{ cap = 2, tasks = ["mood_log"], extra = 1, intensity = 1, note = "A slow start." }]
"""

RETRY = """
name = "retry"
initial = "trying"
params = { most = 3 }
data = { retries = 0 }
signals = { failed = {}, worked = {} }
promises.never = "retries > most"

[states.trying]
on.failed = [
  { if = "retries < most", to = "backoff", set = { retries = "retries + 1" } },
  { to = "gave_up" },
]
on.worked = { set = { retries = "0" } }

[states.backoff]
after = { wait = "30s", to = "trying" }

[states.gave_up]
final = true
"""


def program_of(*machines, profile=None):
    return load_program(profile, [tomllib.loads(m) if isinstance(m, str) else m for m in machines])


def findings(*machines, profile=None):
    checks, _ = check_machines(program_of(*machines, profile=profile))
    return {check.name: check.counterexample for check in checks if check.counterexample}


def searched(*machines, profile=None):
    """The report on the first of them."""
    return check_machines(program_of(*machines, profile=profile))[1][0]
