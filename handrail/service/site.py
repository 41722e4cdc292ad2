"""What a program adds to the service, and where the service is mounted."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fastapi import APIRouter
from prometheus_client import Metric

from handrail.checks.explanation import EngineExplanation
from handrail.fsm.status import EngineStatus
from handrail.persistence.store import Transaction
from handrail.service.worker import Worker


@dataclass(frozen=True)
class Site:
    """As it stands, it is for machines alone. A program's `Kind` may name one of its own."""

    worker: type[Worker] = Worker
    routes: Sequence[APIRouter] = ()
    pages: Sequence[APIRouter] = ()  # left out of the OpenAPI document
    page_names: Collection[str] = ()  # the first part of each path at which a session counts
    links: Mapping[str, str] = field(default_factory=dict)  # on the desk, by their words
    # Where `/` leads a subject, and one whose token lists its signals.
    homes: tuple[str, str] = ("/desk", "/desk")
    is_for_people: bool = False  # who must find help even when they are shut out
    metrics: Callable[[Transaction], list[Metric]] = lambda _tx: []
    # Any subject's token may send the built-in signals, apart from the operator's.
    built_in_signals: Collection[str] = ()
    operators_signals: Collection[str] = ()
    status: Any = EngineStatus
    explanation: Any = EngineExplanation


SITE = Site()


class Mount(NamedTuple):
    site: Site
    root: str  # the prefix of every path, percent-encoded


MOUNT: ContextVar[Mount] = ContextVar("mount", default=Mount(SITE, ""))  # noqa: B039


def this_site() -> Site:
    return MOUNT.get().site


def at(path: str) -> str:
    """One of the service's paths, as the browser must ask for it."""
    return MOUNT.get().root + path
