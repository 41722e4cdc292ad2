"""A file as people really save it reads like the clean one, down to its ids."""

import csv
import io
import json
import re
import unicodedata
from datetime import date, datetime

import pytest

from handrail.fsm.errors import InputError
from handrail.handlers.importers import ReadOptions, read_history


def rewritten(text, change=lambda rows: rows, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(
        change(list(csv.reader(io.StringIO(text))))
    )
    return out.getvalue()


def each_cell(change):
    return lambda rows: [[change(cell) for cell in row] for row in rows]


def dates_like(spell):
    return lambda text: re.sub(r"\d{4}-\d\d-\d\d", lambda m: spell(date.fromisoformat(m[0])), text)


def times_like(spell):
    def respell(match):
        return spell(datetime.strptime(match[0], "%H:%M"))

    return lambda text: re.sub(r"\d\d:\d\d", respell, text)


def shouted(text):
    header, _, body = text.partition("\n")
    header = re.sub(r"Date|\b[a-z_]{4,}\b", lambda m: m[0].upper(), header)
    body = re.sub(r"\b(low|rad|meh|YES_\w+|check_in|type|mood)\b", lambda m: m[0].swapcase(), body)
    return f"{header.replace('TOKYO', 'tokyo')}\n{body}"


decimal_commas = each_cell(lambda cell: re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell))

ANY_FORMAT = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "split accents": lambda text: unicodedata.normalize("NFD", text),
    "letter case": shouted,
    "no-break spaces": lambda text: re.sub(r"(?<=[a-zà]) (?=[a-z])", "\xa0", text),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "title": lambda text: "My diary, March; all of it\n\n" + text,
    "code fence": lambda text: f"```text\n{text}```\n",
    "31/01/2025": dates_like(lambda day: f"{day:%d/%m/%Y}"),
    "1/31/2025": dates_like(lambda day: f"{day.month}/{day.day}/{day.year}"),
    "01-31-25": dates_like(lambda day: f"{day:%m-%d-%y}"),
    "31.01.2025": dates_like(lambda day: f"{day:%d.%m.%Y}"),
    "2025/01/31": dates_like(lambda day: f"{day:%Y/%m/%d}"),
    "31 Mar 2025": dates_like(lambda day: f"{day.day} Mar 2025"),
    "31-Mar-25": dates_like(lambda day: f"{day.day}-Mar-25"),
    "31. März 2025": dates_like(lambda day: f"{day.day}. März 2025"),
    "9:05 PM": times_like(lambda t: f"{t.hour % 12 or 12}:{t:%M} {'AP'[t.hour > 11]}M"),
    "9:05 p.m.": times_like(lambda t: f"{t.hour % 12 or 12}:{t:%M}\u202f{'ap'[t.hour > 11]}.m."),
    "21:05:00": times_like(lambda t: f"{t:%H:%M:%S}"),
    "21h05": times_like(lambda t: f"{t.hour}h{t:%M}"),
}
SHEETS = {
    "semicolons": lambda text: rewritten(text, decimal_commas, delimiter=";"),
    "tabs": lambda text: rewritten(text, decimal_commas, delimiter="\t"),
    "excel unicode text": lambda text: rewritten(text, delimiter="\t").encode("utf-16"),
    "separator line": lambda text: "sep=;\n" + rewritten(text, delimiter=";"),
    "all quoted": lambda text: rewritten(text, quoting=csv.QUOTE_ALL),
    "stray spaces": lambda text: rewritten(text, each_cell(lambda cell: f" {cell}\xa0")),
    "rows reversed": lambda text: rewritten(text, lambda rows: [rows[0], *rows[:0:-1]]),
    "columns reversed": lambda text: rewritten(text, lambda rows: [row[::-1] for row in rows]),
    "empty column": lambda text: rewritten(text, lambda rows: [[*row, ""] for row in rows]),
    "added column": lambda text: rewritten(text, lambda rows: [["remarks", *row] for row in rows]),
    "bare separators": lambda text: text + ",,,\n,,,\n",
    "export details": lambda text: "Date,2025-04-01\nExported by,Sam\n,,\n" + text,
    "header repeated": lambda text: text + "\ufeff" + text.partition("\n")[0],
    "serial dates": dates_like(lambda day: str((day - date(1899, 12, 30)).days)),
    "serial times": times_like(lambda t: f"{(t.hour * 60 + t.minute) / 1440:.9f}"),
    "March 31st, 2025": dates_like(lambda day: f'"{day:%A}, March {day.day}th, 2025"'),
}
JSON = {
    "array": lambda text: json.dumps([json.loads(line) for line in text.splitlines()]),
    "indented array": lambda text: json.dumps(list(map(json.loads, text.splitlines())), indent=2),
    "array, titled, with a last comma": lambda text: "Log\n[\n" + text.replace("\n", ",\n") + "]",
    "indented objects": lambda text: "\n".join(
        json.dumps(json.loads(line), indent=2) for line in text.splitlines()
    ),
    "rows reversed": lambda text: "\n".join(reversed(text.splitlines())),
    "keys reversed": lambda text: [
        dict(reversed(json.loads(line).items())) for line in text.splitlines()
    ],
    "stray spaces": lambda text: re.sub(r'"(type|check_in|walk|Café)"', r'" \1 "', text),
    "numbers as text": lambda text: text.replace("6.5", '"6,5"'),
    "comment": lambda text: "// exported {today}\n" + text,
}
CASES = [
    pytest.param(kind, resave, id=f"{kind}: {name}")
    for kind in ("table", "daylio", "loop", "jsonl")
    for name, resave in (ANY_FORMAT | (JSON if kind == "jsonl" else SHEETS)).items()
]


def result(history):
    # A signal with an id of its own keeps its spelling, so it is compared by value.
    arrivals = [(a.received_at, a.at, a.signal.model_dump()) for a in history]
    return arrivals, history.reports[0].summary()


@pytest.mark.parametrize(("kind", "resave"), CASES)
def test_reads_like_the_clean_file(read, samples, kind, resave):
    clean = read(samples[kind])
    assert clean.reports[0].format == kind
    assert len(clean) >= 4
    assert result(read(resave(samples[kind]))) == result(clean)


@pytest.mark.parametrize(
    "content",
    [
        "date,mood\n01/02/2025,5\n03/02/2025,5\n",
        "full_date,time,mood\n01/02/2025,12:00,rad\n03/02/2025,12:00,rad\n",
        "Date,Run,\n01/02/2025,2,\n03/02/2025,2,\n",
        [{"type": "tick", "at": "01/02/2025"}, {"type": "tick", "at": "03/02/2025"}],
    ],
)
def test_day_and_month_are_never_guessed(read, told, content):
    with pytest.raises(InputError, match=r"either way round; add --date-order dmy or .* mdy"):
        read(content, skip_bad=True)
    dmy, mdy = (sorted({*told(read(content, date_order=order))}) for order in ("dmy", "MDY"))
    assert dmy == [("2025-02-01 12:00",), ("2025-02-03 12:00",)]
    assert mdy == [("2025-01-02 12:00",), ("2025-03-02 12:00",)]


def test_a_short_year_in_front_is_not_taken_for_a_day(read, told):
    content = "date,mood\n25-03-14,5\n25-03-15,5\n"
    with pytest.raises(InputError, match="--date-order dmy or --date-order ymd"):
        read(content)
    assert told(read(content, date_order="ymd"))[0] == ("2025-03-14 12:00",)


@pytest.mark.parametrize(
    "spelling",
    [
        "2025-03-14T20:05:00Z",
        "2025-03-14T21:05:00+0100",
        "2025-03-14 21:05:00 +01:00",
        "2025-03-14 21:05:00 CET",
        "2025/03/14 3:05:00 PM GMT-5",
        "Fri, 14 Mar 2025 20:05:00 GMT",
        "Fri Mar 14 20:05:00 UTC 2025",
        "Fri Mar 14 2025 21:05:00 GMT+0100 (Central European Standard Time)",
        "March 14, 2025 at 8:05 pm",
        "mar. 14 mars 2025 20h05",
        "14.03.2025 20.05",
        "2025年3月14日 20:05",
        "20250314T200500",
        "45730.836805556",
        "1741982700",
        "1741982700000",
    ],
)
def test_spellings_of_a_timestamp(read, told, spelling):
    assert told(read(f'timestamp,mood\n"{spelling}",5\n')) == [("2025-03-14 20:05",)]


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("2025-02-30", "is not a date"),
        ("1969-12-31", "the year 1969 is outside"),
        ("2025-03-14 25:00", "expected a time of day"),
        ("2025-03-14 13:00 am", "expected a time of day"),
        ("2025-03-14 08:00 IST", "zone that is unknown or unclear"),
        ("14 March", "expected a date"),
        ("7", "expected a date"),
    ],
)
def test_times_that_cannot_be_read(read, spelling, cause):
    with pytest.raises(InputError, match=f"line 2: date: .*{cause}"):
        read(f"date,mood\n{spelling},5\n")


@pytest.mark.parametrize("note", ["Søren", "€10", "Größe", "increíble", "it’s fine…"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_is_read_rightly_and_only_a_guess_is_warned_of(read, told, note, encoding):
    history = read(f"date,mood,note\n2025-03-01,6,{note}\n".encode(encoding))
    assert told(history, "note") == [("2025-03-01 12:00", note)]
    guessed = ["the text is not UTF-8, so it was read as Windows-1252"]
    assert history.reports[0].warnings == guessed * (encoding == "cp1252")


def test_a_guess_is_told_of_its_own_file_however_late_it_comes(tmp_path):
    rows = "date,mood,note\n" + f"2025-03-01,6,{'walk ' * 100}\n" * 40 + "2025-03-02,6,Größe\n"
    for encoding in ("cp1252", "utf-8"):
        (tmp_path / encoding).write_text(rows, encoding)
    history = read_history([tmp_path / "cp1252", tmp_path / "utf-8"], ReadOptions())
    assert ["1252" in str(each.warnings) for each in history.reports] == [True, False]
