import csv
from datetime import date, datetime, timedelta

import pytest

from handrail import Controller, VirtualClock
from handrail.fsm.calendar import utc
from handrail.fsm.errors import InputError

HEADER = "Position,Name,FrequencyNumerator,FrequencyDenominator,Unit,Target Type,Target Value\n"


@pytest.fixture
def export(write):
    def save(habit, *values):
        write(f"{HEADER}001,Run,{habit}\n", "loop/Habits.csv")
        days = "".join(f"2025-03-{3 + n:02},{value},\n" for n, value in enumerate(values))
        return write(f"Date,Run,\n{days}", "loop/Checkmarks.csv").parent

    return save


async def today_after(history, moment=None):
    arrivals = list(history)
    async with Controller(":memory:", clock=VirtualClock(utc(arrivals[0].at))) as coach:
        for arrival in arrivals:
            await coach.advance(utc(arrival.at))
            await coach.send(arrival.signal)
        if moment:
            await coach.advance(moment)
        return await coach.today()


@pytest.mark.parametrize(
    ("habit", "terms", "warning"),
    [
        ("1,1,,,", {}, None),
        ("7,7,,,", {}, None),
        ("3,7,,,", {"per_week": 3}, None),
        ("2,3,,,", {"per_week": 4}, "2 in 3 days in Loop, and was set to 4 a week"),
        ("1,30,,,", {"per_week": 1}, "set to 1 a week"),
        ("1,1,km,AT_MOST,0.0", {"at_most": 0, "unit": "km", "per": "day"}, None),
        ("1,7,km,AT_LEAST,20.0", {"at_least": 20, "unit": "km", "per": "week"}, None),
        ("1,30,,AT_LEAST,60.0", {"at_least": 14, "per": "week"}, "set to 14 a week"),
    ],
)
def test_frequencies_and_targets(read, export, habit, terms, warning):
    history = read(export(habit, 2))
    first = next(iter(history)).signal
    fields = first.model_dump(exclude_none=True, exclude={"id", "at", "subject"})
    assert fields == {"type": "habit_set", "habit": "Run", "title": "Run", **terms}
    assert [warning in each for each in history.reports[0].warnings] == [True] * bool(warning)


@pytest.mark.parametrize("habit", ["1,7,km,AT_LEAST,#VALUE!", "1,7,km,AT_MOST,", "1,week,,,"])
def test_a_target_or_frequency_that_cannot_be_read_is_refused(read, export, habit):
    with pytest.raises(InputError, match=r"Habits.csv, line 2: .* is not a number"):
        read(export(habit, 2))


def test_a_target_of_ten_thousand_is_not_taken_for_ten(read, export):
    with pytest.raises(InputError, match=r"Habits.csv, line 2: .* could mark thousands"):
        read(export('1,1,steps,AT_LEAST,"10,000"', 2))


async def test_every_day_counts_towards_a_weekly_amount(read, export):
    today = await today_after(read(export("1,7,km,AT_LEAST,20.0", *[5000] * 7)))
    week = today.habits[0].week
    assert (today.status.streak_days, week.done, week.met) == (7, 35, True)


@pytest.mark.parametrize("zero", ["0", "NO"])
async def test_zero_meets_a_limit(read, export, zero):
    history = read(export("1,1,cans,AT_MOST,1.0", *[1000] * 5, zero, zero))
    today = await today_after(history, "2025-03-09T20:00:00Z")
    assert (today.status.streak_days, today.habits[0].streak) == (7, 7)


async def test_habits_past_the_limit_are_plain_tasks(read):
    names = ",".join(f"h{n}" for n in range(101))
    history = read(f"Date,{names},\n2025-03-03,{'YES_MANUAL,' * 101}\n")
    today = await today_after(history)
    assert (len(today.habits), len(today.done)) == (100, 101)
    assert "may have 100 habits" in history.reports[0].warnings[0]


async def test_a_real_export_agrees_with_an_independent_count(read, real_data):
    path = real_data / "loop" / "real_2024_fr_resaved" / "Checkmarks.csv"
    with path.open(encoding="utf-8-sig") as file:
        table = {
            datetime.strptime(r.pop("Date"), "%m-%d-%y").date(): r for r in csv.DictReader(file)
        }
    end = date(2024, 3, 31)
    arrivals = [each for each in read(path) if utc(each.at).date() <= end]
    today = await today_after(arrivals, "2024-03-31T23:00:00Z")
    assert len(today.habits) > 25
    rested = {day.date for day in today.days if day.protected}
    for day in today.days:
        cells = table[day.date]
        assert set(day.tasks) == {n for n, v in cells.items() if int(v) == 2 or int(v) > 3}
    for habit in today.habits:
        streak = 0
        for day in (end - timedelta(days=n) for n in range(90)):
            value = int(table[day][habit.habit])
            if value == 2 or value > 3:
                streak += 1
            elif value < 1 and day != end and day not in rested:
                break
        assert habit.streak == streak, habit.habit
