import io
import zipfile
from collections import Counter

import pytest

from handrail.fsm.errors import InputError
from handrail.handlers.importers import read_history

EXPORT = {
    "Habits.csv": (
        "Position,Name,Type,Question,Unit,Target Type,Target Value,Archived?\n"
        '001,"Read,write",YES_NO,,,,,false\n'
        "002,Read,YES_NO,,,,,true\n"
        "003,Vélo,NUMERICAL,,km,AT_LEAST,5.0,false\n"
        "004,Coffee,NUMERICAL,,cups,AT_MOST,2.0,false\n"
    ),
    "Checkmarks.csv": (
        "Date,Read,write,Read,Vélo,Coffee,\n"
        "2025-03-03,SKIP,YES_AUTO,4999,3000,\n"
        "2025-03-02,YES_AUTO,NO,5000,UNKNOWN,\n"
        "2025-03-01,NO,YES_MANUAL,NO,2000,\n"
    ),
    "001 Readwrite/Checkmarks.csv": "2025-03-03,3\n2025-03-02,1\n2025-03-01,0\n",
    "002 Read/Checkmarks.csv": "Date,Value,Notes\n2025-03-03,YES_AUTO,\n2025-03-01,YES_MANUAL,Hi\n",
    "003 Vlo/Checkmarks.csv": "2025-03-03,4999\n2025-03-02,5000\n",
    "004 Coffee/Checkmarks.csv": "2025-03-03,3000\n2025-03-01,2000\n",
}
EXPECTED = [
    ("2025-03-01 12:00", "task_completed", "Coffee"),
    ("2025-03-01 12:00", "task_completed", "Read"),
    ("2025-03-02 12:00", "task_completed", "Vélo"),
    ("2025-03-02 12:00", "day_excused", "Read,write"),
    ("2025-03-03 12:00", "task_completed", "Coffee"),
    ("2025-03-03 12:00", "task_completed", "Vélo"),
    ("2025-03-03 12:00", "day_excused", "Read"),
    ("2025-03-03 12:00", "day_excused", "Read,write"),
]


@pytest.fixture
def told(told):
    """Only the marks. The habits themselves are in test_loop_habits.py."""

    def tell(history, *fields):
        return told([a for a in history if not a.signal.type.startswith("habit_")], *fields)

    return tell


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.fixture
def folder(write, tmp_path):
    for name, content in EXPORT.items():
        write(content, f"export/{name}")
    return tmp_path / "export"


def test_a_zip_a_folder_and_a_file_agree(read, told, folder):
    forms = [
        zipped(EXPORT),
        zipped({f"Loop Habits CSV/{name}": text for name, text in EXPORT.items()}),
        zipped({name: text for name, text in EXPORT.items() if name != "Checkmarks.csv"}),
        folder,
        folder / "Checkmarks.csv",
    ]
    for form in forms:
        assert told(read(form), "type", "domain") == EXPECTED


def test_one_habits_file_takes_its_name_and_target_from_the_export(read, told, folder):
    history = read(folder / "003 Vlo" / "Checkmarks.csv")
    assert [row[1:] for row in told(history, "task", "amount")] == [("Vélo", 5), ("Vélo", 4.999)]
    assert next(iter(history)).signal.at_least == 5


def test_with_no_target_any_amount_counts(read, told):
    history = read("Date,Sleep,\n2025-03-02,500,\n2025-03-01,0,\n")
    assert told(history, "task") == [("2025-03-02 12:00", "Sleep")]
    assert history.reports[0].skipped == {"with nothing done": 1}


def test_a_habit_may_be_named_like_a_field_or_a_date(read, told):
    history = read("Date,Mood,Go out 10-20,\n2025-03-02,2,-1,\n2025-03-01,-1,2,\n")
    assert [task for _, task in told(history, "task")] == ["Go out 10-20", "Mood"]


def test_a_column_of_remarks_is_left_out(read, told):
    history = read("Date,Run,Why\n2025-03-02,2,sunny\n2025-03-01,-1,rain\n")
    assert told(history, "task") == [("2025-03-02 12:00", "Run")]
    assert "'Why' holds no checkmarks" in history.reports[0].warnings[0]


@pytest.mark.parametrize("cell", ["{}", '"{}"'])
def test_version_2_0(read, told, cell):
    entries = [cell.format(f"Entry(timestamp=2022-02-06, value={n})") for n in (-1, 2, 1)]
    history = read(f"Date,A,B,C,\n2022-02-06,{','.join(entries)},\n")
    assert [row[1:] for row in told(history, "type", "domain")] == [
        ("task_completed", "B"),
        ("day_excused", "C"),
    ]


def test_a_comma_in_a_name_without_the_list_of_habits(read, told):
    history = read("Date,Eat, then walk,Run,\n2025-03-01,-1,2,\n2025-03-02,2,0,\n")
    assert [task for _, task in told(history, "task")] == ["Run", "Eat, then walk"]
    with pytest.raises(InputError, match=r"line 1: names more habits .* Habits\.csv"):
        read("Date,Eat,walk,Run,\n2025-03-01,-1,2,\n")


def test_watching(read, told, folder):
    history = read(folder, watch=["vélo", "Read"])
    assert told(history, "watched_domains")[0] == ("2025-03-01 12:00", ("Vélo",))
    assert history.reports[0].warnings == ["'Read' is archived, so it is not watched"]
    assert len(told(read(folder, watch=["Read"]))) == len(EXPECTED)
    with pytest.raises(InputError, match=r"--watch: there is no habit 'Cofee'; .* 'Coffee'"):
        read(folder, watch=["Cofee"])


def test_a_later_export_that_finishes_the_day_adds_only_that(write):
    old = write("Date,A,B,\n2025-03-02,2,-1,\n2025-03-01,2,1,\n", "old.csv")
    new = write("Date,A,B,\n2025-03-02,2,2,\n2025-03-01,2,1,\n", "new.csv")
    history = read_history([old, new])
    assert len(history) == 2 + 4  # the habits, and their marks
    assert (history.reports[1].used, history.reports[1].skipped) == (1, {"repeated": 1})


REFUSALS = {
    "line 3: 'A': expected a checkmark": "Date,A,\n2025-03-02,YES_MANUAL,\n2025-03-01,maybe,\n",
    "line 3: row: has more cells": "Date,A,\n2025-03-02,YES_MANUAL,\n2025-03-01,2,2,\n",
    "holds no Checkmarks.csv": zipped({"notes.txt": "x"}),
    "more than one Loop export": zipped({"a/Checkmarks.csv": "", "b/Checkmarks.csv": ""}),
    "Excel workbook": zipped({"[Content_Types].xml": ""}),
    "Daylio backup": zipped({"backup.daylio": ""}),
    "damaged or cut short": zipped(EXPORT)[:-30],
    "packed in an unusual way": zipped(EXPORT, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSALS[cause])


def test_a_zip_that_unpacks_past_the_limit(read):
    content = zipped({"Checkmarks.csv": b"\n" * 50_000_001})
    with pytest.raises(InputError, match="unpacks to over 50 MB"):
        read(content)
    understated = content.replace((50_000_001).to_bytes(4, "little"), (9).to_bytes(4, "little"))
    with pytest.raises(InputError, match="damaged"):
        read(understated)


@pytest.mark.parametrize("version", ["official_v2.2.0", "official_v2.3.1"])
@pytest.mark.parametrize("part", ["", "Checkmarks.csv", "002 Wake up early/Checkmarks.csv"])
def test_loops_own_exports(read, told, real_data, version, part):
    days = {}
    for at, *what in told(read(real_data / "loop" / version / part), "type", "domain"):
        days.setdefault(tuple(what), []).append(int(at[8:10]))
    assert days == {
        ("task_completed", "Wake up early"): [16, 17, 20, 21, 22, 25],
        ("day_excused", "Wake up early"): [18, 19, 23],
    }
    assert not told(read(real_data / "loop" / version / "001 Meditate" / "Checkmarks.csv"))


def test_a_real_export_saved_again_by_a_spreadsheet(read, told, real_data):
    folder = real_data / "loop" / "real_2024_fr_resaved"
    history = read(folder)
    rows = told(history, "type", "domain")
    assert history.reports[0].read == 169
    assert rows[0] == ("2023-12-31 12:00", "task_completed", "Activité: en amoureux")
    assert Counter(kind for _, kind, domain in rows if domain) == {
        "task_completed": 1050 + 107,  # checked, and measured
        "day_excused": 303,
    }
    assert told(read((folder / "Checkmarks.csv").read_bytes()), "type", "domain") == rows
