"""Stands in for a bank, a warehouse and a courier. What they do is a file in outside/."""

import random
import time
from pathlib import Path

FOLDER = Path("outside")


def request(action: str, about: str, key: str) -> str:
    """Like a real service, it does a thing once for each key, and its answer may be lost."""
    FOLDER.mkdir(exist_ok=True)
    done = FOLDER / f"{action} {about} {key}"
    is_new = not done.exists()
    done.touch()
    time.sleep(random.uniform(0, 0.1))
    if is_new and random.random() < 0.2:
        raise ConnectionError
    return f"{action}-{key}"
