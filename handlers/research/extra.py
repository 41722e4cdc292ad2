"""The check that comes before `estimators` or `power` is imported."""

from importlib.util import find_spec

from handrail.fsm.errors import InputError


def require_extra() -> None:
    try:
        installed = find_spec("numpy") and find_spec("scipy")
    except (ImportError, ValueError):
        installed = None
    if not installed:
        raise InputError('estimates need an extra: pip install ".[research]"')
