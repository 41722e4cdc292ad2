import json

import pytest

from handrail.fsm.calendar import utc
from handrail.handlers.importers import ReadOptions, read_history

SAMPLES = {
    "table": (
        "subject,date,time,mood,energy,exec_function,note\n"
        'zoë,2025-03-01,08:30,6.5,4,low,"Café, then ""work"""\n'
        "zoë,2025-03-14,21:05,3,2.5,,\n"
        "zoë,2025-03-14,21:05,4,2.5,,\n"
        "bob,2025-03-14,21:05,8,NA,high,fine; really\n"
        "bob,2025-03-15,00:10,NA,NA,,\n"
        "bob,2025-03-16,12:00,1,1,depleted,\n"
    ),
    "daylio": (
        "full_date,date,weekday,time,mood,activities,note_title,note\n"
        '2025-03-14,14 March,Friday,21:05,rad,"friends | café","Dinner","Pasta, at last<br>Bed"\n'
        '2025-03-14,14 March,Friday,21:05,meh,"","",""\n'
        '2025-03-02,2 March,Sunday,09:03,sleepy,"","","Déjà vu"\n'
        '2025-03-01,1 March,Saturday,00:15,awful,"work","",""\n'
    ),
    "loop": (
        "Date,Méditer,Run,Sleep,\n"
        "2025-03-14,YES_MANUAL,YES_AUTO,7500,\n"
        "2025-03-13,NO,SKIP,UNKNOWN,\n"
        "2025-03-12,NO,NO,UNKNOWN,\n"
        "2025-03-11,UNKNOWN,YES_MANUAL,6000,\n"
    ),
    "jsonl": (
        '{"type": "settings", "at": "2025-03-01 08:30", "timezone": "Asia/Tokyo"}\n'
        '{"type": "check_in", "at": "2025-03-01 08:30", "mood": 6.5, "note": "Café"}\n'
        '{"type": "task_completed", "at": "2025-03-14 21:05", "task": "walk"}\n'
        '{"type": "pulse", "at": "2025-03-15 00:10", "entropy": 0.2, "coherence": 1, "id": "p"}\n'
    ),
}


@pytest.fixture(scope="session")
def samples():
    return SAMPLES


@pytest.fixture
def write(tmp_path):
    """Saves text, bytes or a list of signals."""

    def save(content, name="file.txt"):
        if isinstance(content, list):
            content = "".join(json.dumps(signal) + "\n" for signal in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(write):
    def read_one(content, known_zones=None, **options):
        path = write(content) if isinstance(content, str | bytes | list) else content
        return read_history([path], ReadOptions(**options), known_zones=known_zones or {})

    return read_one


@pytest.fixture(scope="session")
def told():
    """A history as (UTC time, the named fields of the signal...)."""

    def tell(history, *fields):
        return [
            (f"{utc(a.at):%Y-%m-%d %H:%M}", *(getattr(a.signal, name, None) for name in fields))
            for a in history
        ]

    return tell
