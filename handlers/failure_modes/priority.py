"""The failure modes: a file for each, named as in `FAILURE_MODES` and defining `FAILURE_MODE`."""

from importlib import import_module

from handrail.handlers.failure_modes.episodes import FailureMode
from handrail.handlers.vocabulary import FAILURE_MODES

BY_PRIORITY: tuple[FailureMode, ...] = tuple(
    import_module(f"{__package__}.{name}").FAILURE_MODE for name in FAILURE_MODES
)
