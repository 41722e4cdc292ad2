"""Being ill, being away and pausing, and coming back from each."""

from datetime import date, timedelta
from functools import partial
from typing import Literal

from fastapi import Response

from handrail.fsm.calendar import utc
from handrail.handlers.pages.me.mending import A_MOMENT, Mend, earliest_counted, mend_id
from handrail.handlers.pages.me.past import Past
from handrail.handlers.pages.me.visit import ThisDay, ThisVisit, home, instant_on, screens
from handrail.service.pages import Form

router = screens()

LONGEST = timedelta(365)
Rest = Literal["ill", "away", "pause"]


@router.get("/rest/{kind}")
async def get_rest(visit: ThisVisit, today: ThisDay, kind: Rest) -> Response:
    span = {"earliest": earliest_counted(visit, today), "latest": today.date + LONGEST}
    return visit.show("rest", kind=kind, today=today, **span)


@router.post("/rest/{kind}")
async def post_rest(visit: ThisVisit, today: ThisDay, kind: Rest, form: Form) -> Response:
    try:
        first = date.fromisoformat(form.get("from") or str(await visit.day_made(form, today)))
        last = date.fromisoformat(form.get("until") or str(first))
        if not first <= last <= min(today.date, first) + LONGEST:
            raise ValueError
    except (ValueError, OverflowError):
        raise visit.problem("dates") from None
    if kind == "pause":
        until = utc(instant_on(today, last.toordinal() + 1)) if form.get("until") else None
        await visit.send_once(form, "pause", until=until, keep_essential="keep_essential" in form)
    elif first < (earliest := earliest_counted(visit, today)):
        raise visit.problem("too_old", date=visit.words.date(earliest, "short"))
    elif not any(o.first <= first and last <= o.last for o in (await visit.own(today)).time_off):
        span = {"from": str(first), "until": str(last)}
        await visit.send_once(form, "day_excused", reason=kind, **span)
    return home(said="rest")


@router.post("/resume")
async def post_resume(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    if today.status.paused:
        await visit.send_once(form, "resume")
    return home(said="back")


@router.post("/back")
async def post_back(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    """Ends time off early. The days that it has already covered stay covered."""
    for off in (await visit.own(today)).time_off:
        if (old := off.signal) and old.name == form.get("signal"):
            mend = Mend(visit, today, await visit.past(partial(Past.date_of, at=old.at)))
            if off.first <= (yesterday := today.date - timedelta(1)):
                span = {**old.fields, "from": str(off.first), "until": str(yesterday)}
                await visit.send("day_excused", id=mend_id(form), at=utc(old.at + A_MOMENT), **span)
            await mend.take_back(old)
            await mend.finish()
            if (off.first, off.last) in [each[:2] for each in (await visit.own(today)).time_off]:
                return home(said="stays_rest")
    return home(said="back")
