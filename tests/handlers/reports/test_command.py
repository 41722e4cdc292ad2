import csv
import json
import subprocess
import sys

import pytest

FORMULAS = ["=1+1", "+1", "-1+2", "@SUM(A1)", "a;=1+1", "＝1"]


def tables(folder):
    found = {}
    for path in folder.iterdir():
        with path.open(encoding="utf-8", newline="") as file:
            found[path.stem] = list(csv.DictReader(file))
    return found


def a_bad_week(story, trigger="family"):
    story.mood(range(7), 8, note="SECRET note")
    story.send(0, "10:00", "capsule_written", text="SECRET capsule")
    story.send(0, "10:01", "capsule_written", text="SECRET second capsule")
    story.send(
        0, "11:00", "evidence_added", evidence_id="SECRET", item_type="commitment", preview="SECRET"
    )
    story.task(0, "11:30", "SECRET task")
    story.send(0, "11:40", "habit_set", habit="SECRET id", title="SECRET title", domain="SECRET")
    story.send(0, "11:41", "settings", watched_domains=["SECRET"], name="SECRET name")
    story.task([0, 5], "11:45", "SECRET id")
    story.send(range(3), "12:00", "session_ended")
    story.mood(range(3), 5.5, "12:30")
    for time in ("12:59", "13:00"):
        story.send(2, time, "journal", text="SECRET: I am kidding myself.", trigger=trigger)
    story.send(6, "12:00", "journal", text="SECRET: I want to kill myself.")


def test_the_summary_leads_with_red_flags(story, handrail):
    a_bad_week(story)
    story.end(7)
    code, output, _ = handrail("report", "--db", story.db)
    lines = output.splitlines()
    assert (code, lines[0]) == (0, "me, 6 Jan 2025 to 13 Jan 2025")
    assert lines[3].startswith("Words about suicide or self-harm")
    assert "Health score: none while a flag is open (3 of 7 days had no episode)" in lines
    assert len(lines) < 30


def test_every_output_agrees_and_holds_none_of_the_persons_words(story, handrail, database):
    story.db = database
    a_bad_week(story)
    expected = story.end(7)
    page, folder = story.folder / "r.html", story.folder / "tables"
    code, output, _ = handrail("report", "--db", database, "--json", "-o", page, "--csv", folder)
    assert code == 0
    assert {**json.loads(output), "generated_at": 0} == {**expected, "generated_at": 0}
    found = tables(folder)
    assert [(row["metric"], row["verdict"]) for row in found["metrics"]] == [
        (metric["id"], metric["verdict"]) for metric in expected["metrics"]
    ]
    assert [row["value"] for row in found["cases"] if row["metric"] == "mood_drop"] == ["2.5"] * 3
    assert [row["mood"] for row in found["days"]] == ["6.75"] * 3 + ["8.0"] * 4
    assert len(found["episodes"]) == 3 + 1 + 1  # crashes, the crisis and the weekend
    own = handrail("report", "--db", database, "--for", "person", "-o", "-")[1]
    assert "Your history" in own
    written = [path.read_text("utf-8") for path in (page, *folder.iterdir())]
    for text in (output, own, handrail("report", "--db", database)[1], *written):
        assert "secret" not in text.lower()
    assert page.stat().st_mode & 0o077 == 0


def test_no_cell_is_a_formula_and_negative_numbers_stay_numbers(story, handrail):
    for story.subject in FORMULAS:
        a_bad_week(story, trigger="=cmd()")
    story.end(7)
    handrail("report", "--db", story.db, "--csv", story.folder / "tables")
    found = tables(story.folder / "tables")
    assert {row["subject"] for row in found["subjects"]} == {
        "a;'=1+1" if name == "a;=1+1" else f"'{name}" for name in FORMULAS
    }
    by_metric = {row["metric"]: row for row in found["metrics"]}
    assert by_metric["capsule_gain"]["value"] == "-2.5"
    assert by_metric["crisis_precursors"]["answer"] == "'=cmd(), post-release crash"
    cells = {cell for rows in found.values() for row in rows for cell in row.values()}
    risky = {part for cell in cells for part in cell.split(";") if part.strip()[:1] in [*"=+-@"]}
    assert risky == {"-2.5"}


def test_names_cannot_steer_the_terminal(story, handrail):
    story.subject = "[red]x\u202e"
    a_bad_week(story)
    story.end(7)
    assert handrail("report", "--db", story.db)[1].startswith("[red]x , ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--subject", "nobody"], "no subject named 'nobody'"),
        (["--since", "yesterday"], "is not a date"),
        (["--db", "typo.db"], "no database at typo.db"),
        (["-o", "story.db"], "is the database"),
        (["-o", "missing/r.html"], "cannot be written"),
        (["-o", "."], "cannot be written"),
        (["-o", "r.csv"], "use --csv"),
        (["-o", "r.json", "--for", "person"], "is for the page"),
        (["--csv", "story.db"], "cannot be made a folder"),
    ],
)
def test_bad_input_leaves_nothing_behind(story, handrail, monkeypatch, arguments, cause):
    monkeypatch.chdir(story.folder)
    story.mood(0, 6)
    story.end(0)
    (story.folder / "r.html").write_text("the last report")
    before = set(story.folder.iterdir())
    code, output, errors = handrail(
        "report", "--db", "story.db", "-o", "r.html", "--csv", "tables", *arguments
    )
    assert (code, output) == (2, "")
    assert cause in errors
    assert set(story.folder.iterdir()) == before
    assert (story.folder / "r.html").read_text() == "the last report"


def test_json_to_a_file(story, handrail):
    story.mood(0, 6)
    story.end(0)
    assert handrail("report", "--db", story.db, "-o", story.folder / "r.json")[:2] == (0, "")
    assert len(json.loads((story.folder / "r.json").read_text("utf-8"))["metrics"]) == 45


def test_only_the_page_needs_the_extra(story):
    story.mood(0, 6)
    story.end(0)
    without = (
        "import sys; sys.modules.update(jinja2=None, pygraphviz=None, matplotlib=None); "
        "from handrail.cli import main; main()"
    )

    def run(*arguments):
        command = [sys.executable, "-c", without, "report", "--db", "story.db", *arguments]
        return subprocess.run(command, cwd=story.folder, capture_output=True, text=True)

    assert run("--json", "--csv", "tables").returncode == 0
    refused = run("-o", "r.html")
    assert refused.returncode == 2
    assert 'pip install ".[report]"' in refused.stderr


@pytest.mark.parametrize("until", [-5, 0, 1, 12, 30, 85, 200])
def test_any_range_gives_a_page(story, handrail, until):
    story.mood([0, 1, 100], 6)
    story.end(100)
    for since in ([], ["--since", story.date(min(until, 100))]):
        arguments = ["report", "--db", story.db, "--until", story.date(until), *since]
        assert handrail(*arguments)[0] == 0
        for audience in ("operator", "person"):
            assert handrail(*arguments, "--for", audience, "-o", "-")[1].endswith("</html>")
