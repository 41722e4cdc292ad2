"""Calls the host's functions, `async` or blocking."""

import asyncio
import contextvars
import inspect
import os
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from handrail.delivery.route import Refusal
from handrail.fsm.errors import GiveUp, InputError

MOST_AT_ONCE = 1000

_CALLED_BY = contextvars.ContextVar[asyncio.Task[Any] | None]("called_by", default=None)


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """A thread is made only when none is idle, so one that has timed out keeps no other waiting.

    Each process has its own, since threads do not outlive a fork.
    """
    return ThreadPoolExecutor(10 * MOST_AT_ONCE, "handrail-work")


def check_concurrency(concurrency: int) -> None:
    if type(concurrency) is not int or not 1 <= concurrency <= MOST_AT_ONCE:
        raise InputError(f"concurrency: must be a whole number from 1 to {MOST_AT_ONCE:,}")


async def call(function: Callable[[Any], Any], given: Any, seconds: float | None = None) -> Any:
    """Its result, or a `Refusal` that says what it raised and where."""
    try:
        async with asyncio.timeout(seconds):
            if inspect.iscoroutinefunction(function):
                return await function(given)
            context = contextvars.copy_context()
            context.run(_CALLED_BY.set, asyncio.current_task())
            thread = _threads(os.getpid()).submit(_blocking, context, function, given)
            result = await asyncio.wrap_future(thread)
            return await result if inspect.isawaitable(result) else result
    except (Exception, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        return _refusal(error)


def waiting_task() -> asyncio.Task[Any] | None:
    """The present one, or the one that called the blocking function which is waiting for it."""
    return _CALLED_BY.get() or asyncio.current_task()


def _blocking(context: contextvars.Context, function: Callable[[Any], Any], given: Any) -> Any:
    try:
        return context.run(function, given)
    except (Exception, SystemExit) as error:  # a future cannot carry every kind
        return _refusal(error)


def _refusal(error: BaseException) -> Refusal:
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"{f.f_code.co_filename}:{line} in {f.f_code.co_name}" for f, line in frames][1:]
    where = " > ".join(dict.fromkeys(places[:1] + places[-1:]))
    return Refusal(type(error).__name__, isinstance(error, GiveUp), details={"where": where})
