"""The first visit, and the settings screen."""

from functools import cache
from secrets import token_hex
from typing import Any
from zoneinfo import available_timezones

from babel.core import get_global
from fastapi import Response
from starlette.datastructures import ImmutableMultiDict

from handrail.fsm.errors import SignalError
from handrail.handlers.pages.me.habits import new_habit
from handrail.handlers.pages.me.visit import SET_UP, ThisDay, ThisVisit, Visit, home, screens, typed
from handrail.service.pages import Form

router = screens()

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


async def welcome(visit: Visit) -> Response:
    if language := visit.request.query_params.get("language"):
        visit.words = visit.profile.page_words(language)
    zone = visit.profile.defaults.timezone
    return visit.show("welcome", zones=_zones(), zone=zone, has_begun=False)


async def set_up(visit: Visit, form: ImmutableMultiDict[str, Any]) -> None:
    """Stores the welcome screen's form. From a second tab, it only adds the habits that are new."""
    if (today := await visit.today()) is None:
        visit.words = visit.profile.page_words(str(form.get("language", "")))
    ideas = visit.words["welcome"]["ideas"]
    titles = [idea for n, idea in enumerate(ideas) if str(n) in form.getlist("idea")]
    titles += (typed(str(title)) for title in form.getlist("habit"))
    had = {"", *(habit.title for habit in today.habits)} if today else {""}
    form_id, zone = str(form.get("form") or token_hex()), str(form.get("timezone", ""))
    habits = [
        {"type": "habit_set", "habit": new_habit(form_id, place), "title": title}
        for place, title in enumerate(list(dict.fromkeys(titles))[:_MOST_FIRST_HABITS], len(had))
        if title not in had
    ]
    try:
        for habit in habits:
            await visit.runtime.parse(habit)
    except SignalError as error:
        raise visit.problem(error.field) from None
    if today is None:
        chosen = {"timezone": zone, "language": visit.words.language, "country": country_of(zone)}
        await visit.send("settings", id=SET_UP, **chosen)
    for habit in habits:
        await visit.send("habit_set", **habit)


@router.post("/start")
async def post_start(visit: ThisVisit, form: Form) -> Response:
    await set_up(visit, form)
    return home()


@router.get("/settings")
async def get_settings(visit: ThisVisit, today: ThisDay) -> Response:
    codes = {*visit.profile.help_by_country, today.settings["country"]}
    names = visit.words.locale.territories
    countries = sorted((names.get(code, code), code) for code in codes if code)
    return visit.show("settings", chosen=today.settings, zones=_zones(), countries=countries)


@router.post("/settings")
async def post_settings(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    given: dict[str, object] = {name: typed(form[name]) for name in _TEXTS if name in form}
    given |= {name: name in form for name in _SWITCHES}
    given["quiet_hours"] = list(filter(None, form.getlist("quiet_hours")))
    # What the person left alone goes on following the profile.
    if changed := {name: value for name, value in given.items() if value != today.settings[name]}:
        visit.require_current(form, today.settings)
        await visit.send_once(form, "settings", **changed)
    return home("/settings", said="saved")
