"""Whatever is done to a file, reading it gives a history or an InputError."""

import io
import os
import random
import re
import zipfile

import pytest

from handrail.fsm.errors import InputError

ROUNDS = int(os.environ.get("HANDRAIL_FUZZ_ROUNDS", "500"))
PIECES = [
    *(bytes([byte]) for byte in b'",;\t\n\r\0\xff\x81{}[]:\\-.0 '),
    *(
        text.encode()
        for text in (
            "1e999", "NaN", "-1", "9" * 30, "²", "٣", "\\ud800", "\ufeff", "null", "true", "[]",
            "{}", "date", "time", "mood", "value", "year", "id", "subject", "received_at", "at",
            "Entry(", "value=2)", "01/02/03", "0000-00-00", "24:00", "0.99999999", "+99:99", "pm",
            "1970-01-01T00:00+14:00", "2100-12-31T23:59-12:00", "9999-12-31", "45000.5", "x" * 300,
            "settings", "Pacific/Kiritimati", "pause", "until", "```", "//",
        )
    ),
]  # fmt: skip
OPTIONS = [
    {},
    {"skip_bad": True},
    {"skip_bad": True, "timezone": "Pacific/Apia", "watch": ["Run"], "date_order": "mdy"},
    {"skip_bad": True, "columns": ["at=date", "anxiety=mood"], "scales": ["anxiety=0:10"]},
    *({"skip_bad": True, "format": name} for name in ("jsonl", "table", "daylio", "loop")),
]
HABITS = b"Position,Name,Target Type,Target Value,Archived?\n001,Run,AT_MOST,2,false\n"


def mutated(content, chance):
    for _ in range(chance.randint(1, 4)):
        words = [m.span() for m in re.finditer(rb'[^,"\n]+', content)] or [(0, 0)]
        start, end = chance.choice(words)
        match chance.randrange(6):
            case 0 | 1:
                content = content[:start] + chance.choice(PIECES) + content[end:]
            case 2:
                start = chance.randint(start, end)
                content = content[:start] + chance.choice(PIECES) + content[start:]
            case 3:
                content = content[:start] + content[start + chance.randint(1, 40) :]
            case 4:
                content = content[:end] + content[slice(*chance.choice(words))] + content[end:]
            case 5:
                lines = content.splitlines(keepends=True) or [b""]
                content = b"".join(lines[:1] + chance.choices(lines, k=chance.randint(0, 6)))
    return content


def damaged(kind, samples, chance):
    if kind == "array":
        return mutated(f"[{samples['jsonl'].replace('}', '},')}]".encode(), chance)
    if kind == "headless":
        rows = samples[chance.choice(["daylio", "loop"])].partition("\n")[2]
        return mutated(rows.encode(), chance)
    if kind != "zip":
        return mutated(samples[kind].encode(chance.choice(["utf-8"] * 9 + ["utf-16"])), chance)
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("Habits.csv"), mutated(HABITS, chance))
        name = zipfile.ZipInfo(chance.choice(["Checkmarks.csv", "001 Run/Checkmarks.csv"]))
        archive.writestr(name, mutated(samples["loop"].encode(), chance), zipfile.ZIP_DEFLATED)
    content = bytearray(out.getvalue())
    for _ in range(chance.randrange(3)):
        content[chance.randrange(len(content))] = chance.randrange(256)
    return bytes(content)


@pytest.mark.parametrize("kind", ["jsonl", "array", "table", "daylio", "loop", "headless", "zip"])
def test_a_damaged_file_is_read_or_refused(read, samples, kind):
    outcomes = set()
    for seed in range(ROUNDS):
        chance = random.Random(f"{kind} {seed}")
        content, options = damaged(kind, samples, chance), chance.choice(OPTIONS)
        try:
            try:
                history = read(content, **options)
            except InputError as refusal:
                assert re.search(r"file\.txt|--watch", str(refusal))
                outcomes.add("refused")
                continue
            arrivals = list(history)
            times = [arrival.received_at for arrival in arrivals]
            assert times == sorted(times)
            assert all(arrival.at <= arrival.received_at for arrival in arrivals)
            assert len({(a.signal.subject, a.signal.id) for a in arrivals}) == len(history)
            rowless = ("habit_set", "settings") if history.reports[0].format == "loop" else ()
            from_rows = [a for a in arrivals if a.signal.type not in rowless]
            assert (history.reports[0].used > 0) == bool(from_rows)
            outcomes.add("read" if arrivals else "refused")
        except Exception as error:
            error.add_note(f"seed {seed}, options {options}, content {content!r}")
            raise
    assert outcomes == {"read", "refused"}
