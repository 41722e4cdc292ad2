"""The first visit, and the settings screen."""

from functools import cache
from zoneinfo import available_timezones

from babel.core import get_global
from fastapi import APIRouter, Response

from handrail.fsm.errors import SignalError
from handrail.handlers.pages.me.habits import new_habit
from handrail.handlers.pages.me.visit import ThisVisit, Visit, home, typed
from handrail.handlers.pages.me.words import words_in
from handrail.service.pages import Form, see_other

router = APIRouter(prefix="/me")

_TEXTS = ("name", "language", "timezone", "country", "briefing_at", "day_start", "week_starts")
_SWITCHES = ("read_journal", "suggestions")
_MOST_FIRST_HABITS = 12


@cache
def _zones() -> list[str]:
    places = (name for name in available_timezones() if "/" in name)
    return ["UTC", *sorted(name for name in places if not name.startswith(("Etc/", "SystemV/")))]


def country_of(zone: str) -> str | None:
    """A first guess, so that the help lines are local before anyone has opened the settings."""
    known_as = get_global("zone_aliases").get(zone, zone)
    found = str(get_global("zone_territories").get(known_as, ""))
    return found if found.isalpha() else None


async def welcome(visit: Visit, problem: str | None = None) -> Response:
    if language := visit.request.query_params.get("language"):
        visit.words = words_in(language)
    zone = (await visit.worker.program()).profile.defaults.timezone
    status = 422 if problem else 200
    return visit.show("welcome", status, zones=_zones(), zone=zone, problem=problem)


@router.post("/start")
async def post_start(visit: ThisVisit, form: Form) -> Response:
    zone, language = form.get("timezone", ""), words_in(form.get("language", "")).language
    titles = dict.fromkeys(filter(None, map(typed, form.getlist("habit"))))
    had = {habit.title for habit in today.habits} if (today := await visit.today()) else set()
    habits = [
        {"type": "habit_set", "habit": new_habit(), "title": title}
        for title in list(titles)[:_MOST_FIRST_HABITS]
        if title not in had  # the form may be sent twice
    ]
    try:
        for habit in habits:
            await visit.worker.runtime.parse(habit)
        await visit.send("settings", timezone=zone, language=language, country=country_of(zone))
    except SignalError as error:
        visit.words = words_in(language)
        problems = visit.words["problems"]
        return await welcome(visit, problems.get(error.field, problems["other"]))
    for habit in habits:
        await visit.send("habit_set", **habit)
    return home()


async def _settings_screen(visit: Visit, problem: str | None = None) -> Response:
    if (today := await visit.today()) is None:
        return home()
    codes = {*(await visit.worker.program()).profile.help_by_country, today.settings["country"]}
    names = visit.words.locale.territories
    return visit.show(
        "settings",
        422 if problem else 200,
        chosen=today.settings,
        zones=_zones(),
        countries=sorted((names.get(code, code), code) for code in codes if code),
        problem=problem and visit.words["problems"].get(problem, visit.words["problems"]["other"]),
    )


@router.get("/settings")
async def get_settings(visit: ThisVisit) -> Response:
    return await _settings_screen(visit)


@router.post("/settings")
async def post_settings(visit: ThisVisit, form: Form) -> Response:
    if (today := await visit.today()) is None:
        return home()
    given: dict[str, object] = {name: typed(form[name]) for name in _TEXTS if name in form}
    given |= {name: name in form for name in _SWITCHES}
    given["quiet_hours"] = list(filter(None, form.getlist("quiet_hours")))
    # What the person left alone goes on following the profile.
    changed = {name: value for name, value in given.items() if value != today.settings[name]}
    try:
        if changed:
            await visit.send("settings", **changed)
    except SignalError as error:
        return await _settings_screen(visit, error.field)
    return see_other("/me/settings?said=saved")
