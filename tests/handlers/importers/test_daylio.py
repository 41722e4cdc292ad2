from collections import Counter

import pytest

LAYOUTS = [
    "year,date,weekday,time,mood,activities,note\n2018,3 maggio,giovedì,9:03,bene,date,Hi<br>there",
    "full_date,date,weekday,time,mood,activities,note\n"
    "2018-05-03,3 May,Thu,9:03 AM,good,a,Hi<br>there",
    "full_date,date,weekday,time,mood,activities,note_title,note\n2018-05-03,x,x,09:03,Gut,a,Hi,there",
    "full_date,date,weekday,time,mood,activities,scales,note_title,note\n"
    "2018-05-03,May 3,jeudi,9:03 am,bien ,a,Sleep: 8/10,Hi,there",
]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("content", LAYOUTS)
def test_every_layout_with_or_without_its_header(read, told, content, header):
    history = read(content if header else content.partition("\n")[2])
    assert history.reports[0].format == "daylio"
    assert told(history, "type", "mood", "note") == [
        ("2018-05-03 09:03", "check_in", 8, "Hi\nthere")
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("full_date,mood\n2018-05-03,bad", ("2018-05-03 12:00", 3)),
        ("date,time,mood\n2018-05-03,20:39,bad", ("2018-05-03 20:39", 3)),
        ("full_date,time,activities\n2018-05-03,20:39,work", ("2018-05-03 20:39", None)),
        ("2018-05-03;20:39;bad", ("2018-05-03 20:39", 3)),
        ("2018-05-03,bad", ("2018-05-03 12:00", 3)),
    ],
)
def test_columns_removed(read, told, content, expected):
    assert told(read(content), "mood") == [expected]


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("I want to <b>die</b>", "I want to die"),
        ("I want to&nbsp;die", "I want to die"),
        ("<ul><li>tired</li><li>I want to die</li></ul>", "tired\nI want to die"),
        ("my<I>self</I> <span style='color: red'>again</span>", "myself again"),
        ("<p>one</p> <p>two<br/><br>three</p>", "one\ntwo\n\nthree"),
        ("fish &amp; chips &#128512; &lt;b&gt;", "fish & chips 😀 <b>"),
        ("<3 a<b and c>d <I give up> R&D &notes", "<3 a<b and c>d <I give up> R&D &notes"),
        ("a&#0;&#xD800;b", "a\ufffd\ufffdb"),
        pytest.param(f"&#{'9' * 5000};", f"&#{'9' * 5000};", id="endless number"),
        ("<p><br></p>", None),
    ],
)
def test_a_note_is_what_daylio_showed(read, told, note, shown):
    history = read(f'full_date,mood,note\n2025-03-03,awful,"{note}"')
    assert told(history, "note") == [("2025-03-03 12:00", shown)]


def test_own_moods_are_never_guessed(read, told):
    names = ["good", "OK", "ok", "so so; $(x)", "super", "7"]
    content = "full_date,mood\n" + "".join(f"2025-03-1{n},{x}\n" for n, x in enumerate(names))
    history = read(content)
    assert [mood for _, mood in told(history, "mood")] == [8, None, None, None, None, None]
    warnings = history.reports[0].warnings
    assert warnings[0] == "the mood 'ok' has no score (2 rows); add --mood ok=SCORE, from 1 to 10"
    assert "--mood 'so so; $(x)=SCORE'" in warnings[2]
    history = read(content, moods=["Ok=6", "so so; $(x)=4,5", "super=9", "7=7", "good=7"])
    assert [mood for _, mood in told(history, "mood")] == [7, 6, 6, 4.5, 9, 7]
    assert history.reports[0].warnings == []


def test_ok_is_a_default_in_german(read, told):
    history = read("full_date,mood\n2025-03-01,Lausig\n2025-03-02,Ok\n2025-03-03,Super")
    assert [mood for _, mood in told(history, "mood")] == [1, 5, 10]


@pytest.mark.parametrize(
    ("name", "first", "last", "moods"),
    [
        (
            "2017_pl_year_header",
            "2017-08-18 20:00",
            "2017-09-07 12:10",
            {10: 9, 8: 6, 5: 4, 3: 1, 1: 1},
        ),
        (
            "2020_en_8col_fixture",
            "2020-05-25 07:09",
            "2020-05-30 18:50",
            {10: 19, 8: 5, 5: 4, 3: 2, 1: 2},
        ),
        ("2021_en_8col_sample", "2021-09-26 23:00", "2021-09-28 22:00", {None: 3}),
        ("2026_en_9col_scales_fixture", "2026-03-30 20:18", "2026-04-12 14:03", {None: 7}),
    ],
)
def test_real_exports(read, told, real_data, name, first, last, moods):
    path = real_data / "daylio" / f"{name}.csv"
    history = read(path)
    rows = told(history, "mood")
    assert (rows[0][0], rows[-1][0], Counter(mood for _, mood in rows)) == (first, last, moods)
    headless = read(path.read_bytes().partition(b"\n")[2])
    assert [a.signal for a in headless] == [a.signal for a in history]
