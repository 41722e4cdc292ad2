"""A process that serves examples/order_service until it is killed."""

import os
from pathlib import Path

import uvicorn

import handrail.service.app  # noqa: F401 (once, in the process that each server is forked from)

EXAMPLE = Path(__file__).parents[2] / "examples" / "order_service"


def serve(listener, folder, database):
    os.chdir(folder)
    os.environ["ORDERS_DB"] = database
    os.environ.pop("HANDRAIL_TOKEN", None)
    uvicorn.run("app:app", app_dir=str(EXAMPLE), fd=listener.fileno(), log_level="error")
