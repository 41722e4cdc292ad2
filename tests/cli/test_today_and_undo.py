import json
import subprocess
import sys
from pathlib import Path

APP = Path(__file__).parents[2] / "examples" / "habit_app.py"


def test_today_shows_a_tick_until_it_is_undone(run):
    run("send", "habit_set", "habit=gym", "title=[red]Gym\x1b[2J", "per_week=3")
    run("send", "task_completed", "task=gym")
    screen = run("today")[1]
    assert all(text in screen for text in ("[red]Gym", "done", "1 of 3", "3 times a week"))
    assert "\x1b" not in screen
    assert "task_completed signal is taken back" in run("undo")[1]
    (habit,) = json.loads(run("today", "--json")[1])["habits"]
    assert (habit["done"], habit["week"]["done"]) == (False, 0)


def test_an_undo_that_is_refused_stores_nothing(run):
    assert "there is no database" in run("undo")[2]
    run("send", "settings", "timezone=UTC")
    before = run("export")
    assert run("undo", "--subject", "mee")[0] == 2
    code, _, errors = run("undo")
    assert (code, "settings signal cannot be taken back" in errors) == (2, True)
    assert (run("export"), run("status", "--subject", "mee")[0]) == (before, 2)


def test_the_timeline_tells_of_habits_and_corrections(run):
    signals = [
        {"type": "habit_set", "habit": "run", "days": ["monday"], "at_least": 5, "unit": "km"},
        {"type": "task_completed", "task": "run"},
        {"type": "retracted", "task": "run"},
        {"type": "snoozed", "task": "run", "minutes": 30},
        {"type": "day_excused", "from": "2025-03-05", "until": "2025-03-07", "reason": "ill"},
        {"type": "habit_archived", "habit": "run"},
    ]
    dated = [{**signal, "at": f"2025-03-03T09:0{n}"} for n, signal in enumerate(signals)]
    Path("day.json").write_text(json.dumps(dated))
    story = " ".join(run("replay", "day.json")[1].split())
    for line in (
        "09:00 habit run is set: on Mon; at least 5 km a day",
        "09:02 takes back that day's tick for run",
        "09:03 snoozes the reminder for run, for 30 minutes",
        "09:04 excuses 2025-03-05 to 2025-03-07 (ill)",
        "09:05 habit run is archived",
    ):
        assert line in story


def app(folder, *arguments):
    command = [sys.executable, APP, *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, timeout=120).splitlines()


def test_the_habit_app_plays_its_week(tmp_path):
    lines = app(tmp_path)
    last = lines[lines.index("Wednesday, day 3 of your streak") + 1 :]
    assert last[:3] == [
        "  [x] Take my tablets: streak 3",
        "  [x] Go to the gym: 2 of 2 this week",
        "  [ ] Run: 6 of 10 this week",
    ]


def test_the_habit_app_remembers_through_handrail_alone(tmp_path):
    app(tmp_path, "add", "read", "Read a page")
    assert "  [ ] Read a page: streak 0" in app(tmp_path, "show")
    assert all(path.name.startswith("habits.db") for path in tmp_path.iterdir())
