"""Help, time off, "why am I seeing this?", keepsakes and the safety plan."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Literal

from fastapi import APIRouter, Request, Response

from handrail.fsm.errors import HandrailError, StoreError
from handrail.handlers.pages.me.today import send_once
from handrail.handlers.pages.me.visit import ThisVisit, Visit, home, new_id, typed
from handrail.handlers.today import Today
from handrail.service.pages import Form, Visiting, see_other
from handrail.service.worker import ThisWorker

router = APIRouter(prefix="/me")

LONGEST_TIME_OFF = timedelta(365)


@router.get("/help")
async def get_help(request: Request, worker: ThisWorker, visitor: Visiting) -> Response:
    """Open to anyone, so that a session that has run out is never in the way."""
    visit, today, plan = Visit(request, worker, visitor.person or "", visitor), None, ""
    with suppress(HandrailError):
        if visitor.person and (today := await visit.today()):
            plan = (await visit.own(today)).safety_plan
    profile = worker.runtime.program.profile
    return visit.show(
        "help",
        resources=today.status.help_resources
        if today
        else profile.help_for(visit.words.language, ""),
        plan=plan,
        is_acute=bool(today and today.status.risk == "acute"),
        staffed=profile.staffed,
    )


@router.post("/help")
async def post_help(
    request: Request, worker: ThisWorker, visitor: Visiting, form: Form
) -> Response:
    if visitor.person:
        with suppress(StoreError):  # the numbers matter more than the record
            await send_once(Visit(request, worker, visitor.person, visitor), form, "help_requested")
    return see_other("/me/help")


@router.post("/safe")
async def post_safe(visit: ThisVisit) -> Response:
    await visit.send("all_right")
    return home()


Rest = Literal["ill", "away", "pause"]


def _rest_screen(visit: Visit, today: Today, kind: Rest, problem: str | None = None) -> Response:
    latest = today.date + LONGEST_TIME_OFF
    status = 422 if problem else 200
    return visit.show("rest", status, kind=kind, today=today, latest=latest, problem=problem)


@router.get("/rest/{kind}")
async def get_rest(visit: ThisVisit, kind: Rest) -> Response:
    return _rest_screen(visit, today, kind) if (today := await visit.today()) else home()


@router.post("/rest/{kind}")
async def post_rest(visit: ThisVisit, kind: Rest, form: Form) -> Response:
    if (today := await visit.today()) is None:
        return home()
    try:
        first = date.fromisoformat(form.get("from") or str(today.date))
        last = date.fromisoformat(form.get("until") or str(first))
        if not first <= last <= today.date + LONGEST_TIME_OFF or last - first > LONGEST_TIME_OFF:
            raise ValueError
    except ValueError:
        return _rest_screen(visit, today, kind, visit.words["problems"]["dates"])
    if kind == "pause":
        ends = f"{last + timedelta(1)}T{today.settings['day_start']}"
        await visit.send("pause", until=ends if form.get("until") else None)
    else:
        span = {"from": str(first), "until": str(last)}
        await visit.send("day_excused", id=new_id(), reason=kind, **span)
    return see_other("/me?said=rest")


@router.post("/resume")
async def post_resume(visit: ThisVisit) -> Response:
    await visit.send("resume")
    return see_other("/me?said=back")


def _reasons(today: Today, mood: float | None, low_mood: float, is_off: bool) -> list[str]:
    """Names in the `reasons` table of the page's words, the weightiest first."""
    status = today.status
    holds = {
        status.risk: status.risk != "clear",
        "paused": status.paused,
        "time_off": is_off,
        "low_mood": mood is not None and mood <= low_mood,
        **dict.fromkeys(status.open_failure_modes, True),
        "ramp": status.protocol is not None,
        "weekend": status.weekend and "weekend_regression" not in status.open_failure_modes,
    }
    found = [name for name, applies in holds.items() if applies] or ["ordinary"]
    return [*found, "streak_safe"] if status.streak_frozen else found


@router.get("/why")
async def get_why(visit: ThisVisit) -> Response:
    if (today := await visit.today()) is None:
        return home()
    own, profile = await visit.own(today), (await visit.worker.program()).profile
    is_off = any(off.first <= today.date for off in own.time_off)
    words, causes = visit.words["reasons"], visit.words["causes"]
    names = _reasons(today, own.mood, profile.replies.low_mood, is_off)

    def cause(key: str) -> str:
        return str(causes.get(key) or causes.get(key.partition(".")[0], causes["other"]))

    return visit.show(
        "why",
        reasons=dict.fromkeys(words.get(name, words["other"]) for name in names),
        messages=[(m.text, dict.fromkeys(map(cause, m.keys))) for m in reversed(today.messages)],
        staffed=profile.staffed,
    )


@router.get("/keepsakes")
async def get_keepsakes(visit: ThisVisit) -> Response:
    today = await visit.today()
    return visit.show("keepsakes", own=await visit.own(today)) if today else home()


@router.post("/keepsakes")
async def post_keepsake(visit: ThisVisit, form: Form) -> Response:
    if item := form.get("remove"):
        await visit.send("keepsake_chosen", item=item, keep=False)
        return see_other("/me/keepsakes?said=taken_out")
    if not (text := typed(form.get("text"))):
        return see_other("/me/keepsakes")
    step = await visit.send("journal", id=new_id(), text=text, keep=True)
    # Words of pain are answered with help, which must not go unseen on another screen.
    if any(effect.kind == "message" and "safety" in effect.tags for effect in step.effects):
        return home()
    return see_other("/me/keepsakes?said=saved")


@router.post("/plan")
async def post_plan(visit: ThisVisit, form: Form) -> Response:
    await visit.send("safety_plan", text=typed(form.get("text")))
    return see_other("/me/keepsakes?said=saved")
