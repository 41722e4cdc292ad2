"""The failure modes: a file for each, named as in `FAILURE_MODES` and defining `FAILURE_MODE`."""

from importlib import import_module

from handrail.fsm.vocabulary import FAILURE_MODES
from handrail.handlers.episodes import FailureMode

BY_PRIORITY: tuple[FailureMode, ...] = tuple(
    import_module(f"{__name__}.{name}").FAILURE_MODE for name in FAILURE_MODES
)
