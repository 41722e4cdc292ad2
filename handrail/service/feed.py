"""One watcher of the outbox for each worker, so that an idle event stream costs no queries."""

import asyncio
import contextlib
from collections.abc import Iterator
from functools import partial
from itertools import chain

from handrail.fsm.errors import StoreError
from handrail.persistence.outbox import last_position, subjects_with_effects
from handrail.persistence.store import Transaction
from handrail.runtime.runtime import Runtime

# Under load, effects gather for this long, and a stream reads them in one page.
GATHER_SECONDS = 0.02


def _news(tx: Transaction, after: int | None) -> tuple[int, list[str]]:
    last = last_position(tx)
    if after is None or after == last:
        return last, []
    return last, subjects_with_effects(tx, after, last)


class Feed:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._listeners: dict[str | None, set[asyncio.Event]] = {}
        self._watcher: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def listening(self, subject: str | None) -> Iterator[asyncio.Event]:
        """An event that is set whenever the subject, or with None anyone, may have new effects."""
        news = asyncio.Event()
        self._listeners.setdefault(subject, set()).add(news)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(), name="handrail-feed")
        try:
            yield news
        finally:
            self._listeners[subject].discard(news)
            if not self._listeners[subject]:
                del self._listeners[subject]

    async def _watch(self) -> None:
        seen = None
        while self._listeners and self._runtime.is_open:
            announcements = self._runtime.announcements
            last = seen
            with contextlib.suppress(StoreError):
                last, subjects = await self._runtime.read(partial(_news, after=seen))
            if last == seen:
                await self._runtime.effects_added(announcements)
                continue
            for subject in list(self._listeners) if seen is None else [None, *subjects]:
                for news in self._listeners.get(subject, ()):
                    news.set()
            seen = last
            await asyncio.sleep(GATHER_SECONDS)
        for news in chain.from_iterable(self._listeners.values()):
            news.set()  # the engine was closed, so their streams end
