"""The HTTP service. It needs the `server` extra, so `create_app` is imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handrail.service.app import create_app as create_app
else:

    def __getattr__(name: str) -> Any:
        if name != "create_app":
            raise AttributeError(f"module 'handrail.service' has no attribute {name!r}")
        from handrail.service.app import create_app

        return create_app
