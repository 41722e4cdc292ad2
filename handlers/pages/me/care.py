"""Help, "why am I seeing this?", keepsakes and the safety plan."""

from contextlib import suppress

from fastapi import Request, Response

from handrail.fsm.errors import HandrailError, StoreError
from handrail.handlers.pages.me.settings import country_of
from handrail.handlers.pages.me.visit import (
    BEFORE_SET_UP,
    ThisDay,
    ThisVisit,
    Visit,
    home,
    offers_help,
    screens,
    typed,
)
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.today import Today
from handrail.service.pages import Form, Visiting
from handrail.service.pages.forms import was_refused

router = screens()


@router.get("/help")
async def get_help(
    request: Request, worker: ThisWorker, visitor: Visiting, timezone: str = ""
) -> Response:
    """Open to anyone, so that a session that has run out is never in the way."""
    visit, today, plan = Visit(request, worker, visitor.person or "", visitor), None, None
    with suppress(HandrailError):
        if visitor.person:
            today = await visit.today()
            plan = (await visit.own(today)).safety_plan if today else ""
    profile, found = visit.profile, visit.found
    country = found.settings["country"] if found else country_of(timezone) or ""
    return visit.show(
        "help",
        resources=profile.help_for(visit.words.language, country),
        plan=plan,
        has_begun=today is not None,
        is_acute=bool(found and found.status.risk == "acute"),
        staffed=profile.staffed,
    )


@router.post("/help")
async def post_help(
    request: Request, worker: ThisWorker, visitor: Visiting, form: Form
) -> Response:
    zone = form.get("timezone", "")
    if visitor.person:
        visit = Visit(request, worker, visitor.person, visitor)
        with suppress(StoreError):  # the numbers matter more than the record
            if await visit.today() is None:
                guess = {"language": visit.words.language, "country": country_of(zone)}
                await visit.send_once(form, "settings", id=BEFORE_SET_UP, **guess)
            if request.headers.get("x-owner", visit.owner) == visit.owner:
                await visit.send_once(form, "help_requested")
    return home("/help", timezone=zone)


@router.post("/safe")
async def post_safe(visit: ThisVisit, form: Form) -> Response:
    if (await visit.controller.status(visit.subject)).risk == "acute":
        await visit.send_once(form, "all_right")
    return home()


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
async def get_why(visit: ThisVisit, today: ThisDay) -> Response:
    own, profile = await visit.own(today), visit.profile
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
async def get_keepsakes(visit: ThisVisit, today: ThisDay) -> Response:
    return visit.show("keepsakes", own=await visit.own(today))


@router.post("/keepsakes")
async def post_keepsake(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    text, step = visit.text_in(form), None
    if all(text != each.words for each in (await visit.own(today)).keepsakes):
        step = await visit.send_once(form, "journal", text=text, keep=True)
    if offers_help(step):
        return home(said="written")
    return home("/keepsakes", said="not_kept" if was_refused(step) else "saved")


@router.post("/keepsakes/out")
async def post_taking_out(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    item = form.get("item", "")
    found = [each for each in (await visit.own(today)).keepsakes if each.item == item]
    if found:
        await visit.send_once(form, "keepsake_chosen", item=item, keep=False)
    return home("/keepsakes", said="taken_out", undo=found and found[0].can_return and item)


@router.post("/keepsakes/undo")
async def post_putting_back(visit: ThisVisit, _: ThisDay, form: Form) -> Response:
    step = await visit.send_once(form, "keepsake_chosen", item=form.get("undo", ""), keep=True)
    return home("/keepsakes", said="not_undone" if was_refused(step) else "undone")


@router.post("/plan")
async def post_plan(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    text, plan = typed(form.get("text")), (await visit.own(today)).safety_plan
    if text != plan:
        visit.require_same_words(form, plan)
        await visit.send_once(form, "safety_plan", text=text)
    return home("/keepsakes", said="plan_saved")
