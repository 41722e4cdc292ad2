"""The desk of machines, mounted under a prefix in a host's application."""

import socket
import threading
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
import uvicorn
from fastapi import FastAPI
from playwright.sync_api import expect

from handrail import Engine, GiveUp, VirtualClock
from handrail.service import create_app
from tests.pages.browsing import DESKTOP, check_access
from tests.service.running import TOKEN, eventually

ORDER = {
    "name": "order",
    "initial": "new",
    "params": {"limit": 500.0},
    "data": {"total": 0.0, "approver": ""},
    "signals": {"placed": {"total": "number"}, "approved": {"by": "label"}, "cancelled": {}},
    "states": {
        "new": {"on": {"placed": {"to": "charging", "set": {"total": "signal.total"}}}},
        "charging": {
            "run": {"work": "charge", "with": {"amount": "total"}},
            "on": {"charge.done": [{"if": "total > limit", "to": "review"}, {"to": "packing"}]},
        },
        "review": {
            "on": {
                "approved": {"to": "packing", "set": {"approver": "signal.by"}},
                "cancelled": {"to": "closed"},
            },
            "after": {"wait": "3d", "to": "closed"},
        },
        "packing": {"run": {"work": "pack"}, "on": {"pack.done": {"to": "closed"}}},
        "closed": {"final": True},
    },
}


@pytest.fixture
def shop(tmp_path):
    """Its address, and the charges that were tried. The bank refuses order-1 once."""
    clock, charged = VirtualClock("2025-03-03T09:00:00Z"), []
    engine = Engine(tmp_path / "shop.db", machines=[ORDER], clock=clock)

    @engine.work("charge")
    async def charge(job):
        charged.append(job.subject)
        if charged == ["order-0", "order-1"]:
            raise GiveUp

    @asynccontextmanager
    async def lifespan(_):
        async with engine:
            for kind in ({"type": "placed", "total": 700}, {"type": "cancelled"}):
                await engine.send({"subject": "order-0", **kind})
                await engine.advance(timedelta(0))
            for number, total in enumerate((900, 35.5, 120, 60), 1):
                await engine.send({"subject": f"order-{number}", "type": "placed", "total": total})
                await engine.advance(timedelta(minutes=25))
            yield

    host = FastAPI(lifespan=lifespan)
    host.mount("/ops", create_app(engine, token=TOKEN))

    @host.post("/work")
    async def work():
        await engine.advance(timedelta(0))

    server = uvicorn.Server(uvicorn.Config(host, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        eventually(lambda: server.started)
        yield url, charged
        server.should_exit = True
        thread.join()


def test_an_operator_finds_a_stuck_order_retries_its_job_and_approves_it(shop, browser):
    url, charged = shop
    page, complaints = browser.new_page(viewport=DESKTOP), []
    page.set_default_timeout(60_000)

    def sees(text):
        expect(page.get_by_role("main")).to_contain_text(text, timeout=60_000)

    page.goto(f"{url}/ops/desk")
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    page.on("console", lambda message: complaints.append(message.text))
    sees("3 packing")
    check_access(page)
    page.get_by_label("Diagram of order").get_by_role("link", name="packing").click()
    page.wait_for_load_state()
    page.get_by_label("State", exact=True).select_option("")
    page.get_by_label("Waiting for over").select_option("1 hour")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("rowheader")).to_have_text(["order-1 Failure", "order-2"])
    check_access(page)

    page.get_by_role("link", name="order-2").click()
    page.wait_for_load_state()
    sees("No running process has registered for it")
    page.go_back()
    page.get_by_role("link", name="order-1").click()
    page.wait_for_load_state()
    sees("GiveUp")
    check_access(page)
    page.get_by_role("button", name="Retry now").dblclick()
    sees("It is being tried again")
    page.request.post(f"{url}/work")
    page.reload()
    sees("approved moves it to packing")
    sees("then it moves to closed")
    check_access(page)
    page.get_by_label("by", exact=True).fill("Sam")
    page.get_by_role("button", name="Send approved").dblclick()
    sees("approver Sam")
    lines = page.get_by_label("History").get_by_role("listitem").all_inner_texts()
    assert [line.split()[2:4] for line in lines[1:5]] == [
        ["order", "moved"],
        ["Heard", "approved"],
        ["order", "moved"],
        ["Heard", "charge.done"],
    ]
    assert (charged.count("order-1"), complaints) == (2, [])
    page.close()
