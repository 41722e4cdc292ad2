"""The service inside a host's own application."""

import asyncio
import html
import re
import shutil
import signal
from contextlib import asynccontextmanager
from datetime import timedelta

import httpx
import pytest
import structlog
from fastapi import FastAPI

import handrail.service
from handrail import Controller, Engine, InputError, SyncEngine, VirtualClock
from handrail.service import limits
from tests.machines.definitions import APPROVAL, door
from tests.service.running import TOKEN, bearer, fault

ROOT = "/ops/hand%20rail"
CALLED = {"type": "tool_called", "cost": 60}


@asynccontextmanager
async def hosting(engine, token=TOKEN, client="127.0.0.1"):
    host = FastAPI()
    host.mount("/ops/hand rail", handrail.service.create_app(engine, token=token))
    transport = httpx.ASGITransport(host, client=(client, 1))
    headers = bearer(token) if token else {}
    async with (
        engine,
        httpx.AsyncClient(
            transport=transport, base_url=f"http://localhost{ROOT}", headers=headers
        ) as http,
    ):
        yield http


async def every_page(http, path, items=lambda page: page):
    found, url = [], path
    while url:
        response = (await http.get(url)).raise_for_status()
        found.append(items(response.json()))
        url = response.links and response.url.join(response.links["next"]["url"])
    return found


@pytest.mark.parametrize("kind", [Engine, Controller])
async def test_every_link_of_the_desk_stays_under_the_prefix(kind, capsys):
    before = structlog.get_config(), signal.getsignal(signal.SIGTERM)
    async with hosting(kind(":memory:", machines=[APPROVAL])) as http:
        await http.post("/v1/signals", json={**CALLED, "subject": "a/<b>"})
        assert (await http.get("/v1/subjects/a%2F%3Cb%3E")).json()["subject"] == "a/<b>"
        if kind is Controller:
            await http.post("/v1/signals", json={"type": "help_requested"})
        del http.headers["authorization"]
        shut = await http.get("/desk/machines")
        assert f'action="{ROOT}/sign-in"' in shut.text
        assert ("findahelpline" in shut.text) == (kind is Controller)
        entered = await http.post("/sign-in", data={"token": TOKEN})
        assert f"Path={ROOT};" in entered.headers["set-cookie"]
        seen, waiting = set(), {entered.headers["location"]}
        while waiting:
            seen.add(path := waiting.pop())
            assert path.startswith(f"{ROOT}/")
            page = await http.get(f"http://localhost{path}", follow_redirects=True)
            assert (page.status_code, "a/<b>" in page.text) == (200, False), path
            found = re.findall(r'(?:href|src)="(/[^"#]*)', page.text)
            waiting |= set(map(html.unescape, found)) - seen
        assert f"{ROOT}/desk/instance?name=a%2F%3Cb%3E" in seen
    assert (structlog.get_config(), signal.getsignal(signal.SIGTERM)) == before
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("token", [None, ""])
async def test_with_no_token_a_host_that_listens_widely_lets_nobody_else_in(token):
    for client, status in (("127.0.0.1", 200), ("192.0.2.7", 403)):
        async with hosting(Engine(":memory:"), token, client) as http:
            assert (await http.get("/v1/effects")).status_code == status


async def test_an_engine_that_cannot_serve_says_so():
    with pytest.raises(InputError, match="not SyncEngine"):
        handrail.service.create_app(SyncEngine(":memory:"))
    async with hosting(engine := Engine(":memory:", machines=[APPROVAL])) as http:
        await engine.close()
        assert fault(await http.post("/v1/signals", json=CALLED)) == (503, "unavailable")


async def test_a_body_that_never_arrives_gives_up_its_place(monkeypatch):
    async def stalled():
        yield b"{"
        await asyncio.Event().wait()

    monkeypatch.setattr(limits, "BODY_SECONDS", 0)
    async with hosting(Engine(":memory:")) as http:
        as_json = {"Content-Type": "application/json"}
        refused = await http.post("/v1/signals", content=stalled(), headers=as_json)
    assert (*fault(refused), refused.headers["connection"]) == (408, "too_slow", "close")


async def test_a_stream_ends_when_the_host_closes_the_engine(capsys):
    async with hosting(engine := Engine(":memory:", machines=[APPROVAL])) as http:
        stream = asyncio.create_task(
            http.get("/v1/effects", headers={"Accept": "text/event-stream"})
        )
        await asyncio.sleep(0.3)
        await engine.close()
        await stream
    assert capsys.readouterr() == ("", "")


async def test_instances_and_history_are_paged(database):
    engine = Engine(database, machines=[APPROVAL], clock=VirtualClock())
    async with hosting(engine) as http:
        for subject in "edcba":
            await engine.send({**CALLED, "subject": subject})
            await engine.advance(timedelta(minutes=20))
        path = "/v1/machines/approval/instances?state=waiting&older_than=30m&limit=2"
        pages = await every_page(http, path, lambda page: [i["subject"] for i in page["instances"]])
        assert pages == [["e", "d"], ["c", "b"]]
        assert (await http.get("/v1/machines")).json() == {"approval": {"waiting": 5}}
        await engine.advance(timedelta(hours=2))
        whole = (await http.get("/v1/subjects/e/history")).json()
        pages = await every_page(http, "/v1/subjects/e/history?after=0&limit=2")
        assert pages == [whole[:2], whole[2:4], whole[4:]]
        for path, refused in {
            "/v1/machines/aproval/instances": (404, "unknown_machine"),
            "/v1/machines/approval/instances?state=x": (422, "state"),
            "/v1/machines/approval/instances?older_than=-1h": (422, "older_than"),
            "/v1/machines/approval/instances?after=%00": (422, "after"),
            "/v1/subjects/e/history?after=x": (422, "after"),
        }.items():
            assert fault(await http.get(path)) == refused
        theirs = bearer((await http.post("/v1/tokens", json={"subject": "e"})).json()["token"])
        for path in ("/v1/machines", "/v1/machines/approval/instances", "/desk/instance?name=e"):
            assert (await http.get(path, headers=theirs)).status_code == 403


async def test_paging_flags_misses_none_when_the_last_one_seen_is_closed():
    async with hosting(coach := Controller(":memory:", clock=VirtualClock())) as http:
        for subject in "abcde":
            await coach.send({"type": "help_requested", "subject": subject})
            await coach.advance(timedelta(minutes=subject < "d"))
        whole = (await http.get("/v1/flags")).json()
        assert await every_page(http, "/v1/flags?limit=1") == [[flag] for flag in whole]
        first = await http.get("/v1/flags?limit=3")
        last = {name: whole[2][name] for name in ("subject", "flag")}
        await coach.send({"type": "flag_closed", "by": "Sam", "outcome": "Called.", **last})
        assert (await http.get(first.url.join(first.links["next"]["url"]))).json() == whole[3:]


async def test_a_reader_from_a_future_that_a_restore_lost_is_told(tmp_path):
    db, backup = tmp_path / "live.db", tmp_path / "backup.db"

    async def mark_after(subject):
        async with hosting(engine := Engine(db, machines=[APPROVAL])) as http:
            await engine.send({**CALLED, "subject": subject})
            return (await http.get("/v1/effects")).json()["next"]

    sound = await mark_after("kept")
    shutil.copy(db, backup)
    lost = await mark_after("lost")
    shutil.copy(backup, db)
    async with hosting(engine := Engine(db)) as http:
        for subject in ("x", "y", "z"):  # before its position is given out again, and after
            refused = await http.get("/v1/effects", params={"after": lost})
            assert (refused.status_code, "restored" in refused.text) == (410, True)
            await engine.send({**CALLED, "subject": subject})
        await engine.erase("kept")
        assert len((await http.get(f"/v1/effects?after={sound}")).json()["effects"]) == 6


async def test_a_missing_python_machine_is_named_and_worth_trying_again(tmp_path):
    async with Engine(tmp_path / "doors.db", machines=[door()]):
        pass
    async with hosting(Engine(tmp_path / "doors.db")) as http:
        refused = await http.post("/v1/signals", json={"type": "knocked", "times": 1})
        assert (fault(refused), refused.headers["retry-after"]) == ((503, "door"), "5")


async def test_a_service_whose_machine_has_been_overtaken_says_so(tmp_path):
    async with hosting(Engine(tmp_path / "doors.db", machines=[door()])) as http:
        async with Engine(tmp_path / "doors.db", machines=[door(version=2)]):
            pass
        refused = await http.post("/v1/signals", json={"type": "knocked", "times": 1})
        assert (fault(refused), "older version" in refused.text) == ((503, "door"), True)


async def test_the_desk_says_why_a_timer_cannot_fire(tmp_path):
    async with Engine(tmp_path / "doors.db", machines=[door()], clock=VirtualClock()) as engine:
        await engine.send({"type": "knocked", "times": 9})
    async with hosting(Engine(tmp_path / "doors.db")) as http:
        for path in ("/desk/instance?name=me", "/desk/machines"):
            assert "needs a Python machine that this service lacks" in (await http.get(path)).text


async def test_a_form_counts_once_and_never_for_a_later_request():
    engine = Engine(":memory:", machines=[APPROVAL], clock=VirtualClock())

    async def form():
        page = (await http.get("/desk/instance?name=me")).text
        return dict(
            re.findall(r'name="(form|revision)" value="(\w+)"', page), **{"field.by": "Sam"}
        )

    async def post(fields):
        return (await http.post("/desk/instance?name=me&signal=approved", data=fields)).status_code

    async with hosting(engine) as http:
        await engine.send(CALLED)
        await engine.advance(timedelta(seconds=5))
        assert "in 2 hours" in (await http.get("/desk/instance?name=me")).text
        mine, colleagues = await form(), await form()
        assert await post({**mine, "field.by": ""}) == 422
        assert [await post(mine), await post(mine)] == [303, 303]
        await engine.advance(timedelta(minutes=1))
        await engine.send(CALLED)
        assert [await post(mine), await post(colleagues)] == [303, 409]
        sent = [each["type"] for each in await engine.export()]
        assert sent == ["tool_called", "approved", "tool_called"]
        await engine.erase("me")
        assert (await post(colleagues), await engine.subjects()) == (404, [])
