"""Handrail: a durable state machine engine, with a coach for people and for long-running agents.

What is listed here, and in `handrail.signals`, `handrail.effects` and `handrail.machines`, is the
public interface. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handrail.engine import Engine as Engine
    from handrail.fsm.clock import VirtualClock as VirtualClock
    from handrail.fsm.errors import BusyError as BusyError
    from handrail.fsm.errors import GiveUp as GiveUp
    from handrail.fsm.errors import HandrailError as HandrailError
    from handrail.fsm.errors import InputError as InputError
    from handrail.fsm.errors import MachineError as MachineError
    from handrail.fsm.errors import ProfileError as ProfileError
    from handrail.fsm.errors import SignalError as SignalError
    from handrail.fsm.errors import StoreError as StoreError
    from handrail.fsm.errors import UnknownSubjectError as UnknownSubjectError
    from handrail.fsm.status import Step as Step
    from handrail.handlers.controller import Controller as Controller
    from handrail.handlers.model.crisis import CrisisAction as CrisisAction
    from handrail.handlers.model.crisis import CrisisDetectionResult as CrisisDetectionResult
    from handrail.handlers.model.crisis import CrisisProtocolResult as CrisisProtocolResult
    from handrail.handlers.model.crisis import IdentityCrisisEvent as IdentityCrisisEvent
    from handrail.handlers.model.effects import Status as Status
    from handrail.handlers.model.pulse import SuggestedAction as SuggestedAction
    from handrail.handlers.monitor import CrisisProtocol as CrisisProtocol
    from handrail.handlers.monitor import IdentityContinuityMonitor as IdentityContinuityMonitor
    from handrail.handlers.monitor import SelfEgoNode as SelfEgoNode
    from handrail.handlers.review.explanation import Explanation as Explanation
    from handrail.handlers.sync import SyncController as SyncController
    from handrail.handlers.text import TextVerdict as TextVerdict
    from handrail.handlers.text import read_text as read_text
    from handrail.handlers.vocabulary import IdentityStatus as IdentityStatus
    from handrail.sync import SyncEngine as SyncEngine

# Each is imported on first use, so that a command pays only for what it needs.
_EXPORTS = {
    "handlers.controller": ("Controller",),
    "handlers.sync": ("SyncController",),
    "engine": ("Engine",),
    "sync": ("SyncEngine",),
    "handlers.text": ("TextVerdict", "read_text"),
    "fsm.clock": ("VirtualClock",),
    "handlers.model.crisis": (
        "CrisisAction",
        "CrisisDetectionResult",
        "CrisisProtocolResult",
        "IdentityCrisisEvent",
    ),
    "handlers.model.effects": ("Status",),
    "fsm.status": ("Step",),
    "fsm.errors": (
        "BusyError",
        "GiveUp",
        "HandrailError",
        "InputError",
        "MachineError",
        "ProfileError",
        "SignalError",
        "StoreError",
        "UnknownSubjectError",
    ),
    "handlers.model.pulse": ("SuggestedAction",),
    "handlers.vocabulary": ("IdentityStatus",),
    "handlers.monitor": ("CrisisProtocol", "IdentityContinuityMonitor", "SelfEgoNode"),
    "handlers.review.explanation": ("Explanation",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'handrail' has no attribute {name!r}")
        return getattr(import_module(f"handrail.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
