"""The library's few warnings. They never hold what a person wrote."""

import sys
from typing import Any


def logger() -> Any:
    """The host's structlog if it has set one up; otherwise standard error, never its output."""
    import structlog  # slow to import, and most commands never log

    if structlog.is_configured():
        return structlog.get_logger("handrail")
    return structlog.wrap_logger(structlog.PrintLogger(sys.stderr))
