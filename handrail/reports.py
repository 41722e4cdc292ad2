"""The figures of the dashboard: metrics and red flags."""

import os
from datetime import date
from typing import Any

__all__ = ["report"]


def report(
    db: str | os.PathLike[str] = "handrail.db",
    *,
    subject: str | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
) -> dict[str, Any]:
    """What `handrail report --json` prints. It blocks, fires no timer and changes no record.

    Args:
        db: A file path or a postgresql:// URL.
        subject: One subject. With none, all of them.
        since: The first date, on each subject's own clock. With none, the first stored.
        until: The last date. With none, that of the latest stored step.
    """
    import time

    from handrail.handlers.reports.build import build
    from handrail.handlers.reports.reading import read

    return read(
        db, lambda tx: build(tx, now=time.time(), subject=subject, since=since, until=until)
    )
