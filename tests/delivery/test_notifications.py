import html
import logging
from datetime import timedelta

import pytest
from apprise.plugins.custom_json import NotifyJSON

from handrail import Controller
from tests.delivery.steps import backlog, dispatching

WORDS = "<b>Keep</b> this: a *lovely* sunny picnic & cake with my sister \\n :smile: {title}"


def phone(name, subject, query=""):
    return f'[notifications.{name}]\nurl = "json://HERE/{name}{query}"\nsubject = "{subject}"\n'


async def notifications(coach, subject):
    messages = await coach.history(subject, kinds=["message"])
    return [message.text for message in messages if message.channel == "notification"]


def bodies(receiver, path):
    return [request.json["message"] for request in receiver.accepted if request.path == path]


async def test_each_person_gets_their_own_notifications_and_nothing_else(
    coach, receiver, destinations
):
    async with dispatching(coach, destinations(phone("a", "p1") + phone("b", "p2"))) as running:
        await coach.send({"subject": "p1", "type": "task_completed", "task": "walk"})
        await coach.send({"subject": "p2", "type": "journal", "text": "I want to die."})  # a reply
        await coach.send({"subject": "p2", "type": "settings", "briefing_at": "12:00"})
        await coach.send({"subject": "p2", "type": "dial_changed", "level": 1})
        await coach.send({"subject": "p3", "type": "check_in", "mood": 6})
        for _ in range(24):
            await coach.advance(timedelta(hours=1))
            await running.idle()
    first, second = await notifications(coach, "p1"), await notifications(coach, "p2")
    assert first
    assert second
    assert first != second
    assert (bodies(receiver, "/a"), bodies(receiver, "/b")) == (first, second)
    assert len(receiver.requests) == len(first) + len(second)


@pytest.mark.parametrize("form", ["text", "html"])
async def test_a_persons_words_stay_text_and_out_of_logs(
    coach, receiver, destinations, caplog, form
):
    caplog.set_level(logging.DEBUG, "apprise")
    await coach.send({"type": "capsule_written", "text": WORDS})
    await coach.send({"type": "check_in", "mood": 3})
    await coach.advance("2025-01-09T07:00:00Z")
    targets = destinations(phone("hush", "me", f"?format={form}"))
    async with dispatching(coach, targets) as running:
        await coach.advance("2025-01-09T08:00:00Z")
        await running.idle()
    [body] = [body for body in bodies(receiver, "/hush") if "Keep" in body]
    if form == "html":
        assert "<b>" not in body
        body = html.unescape(body).replace("\xa0", " ")
    assert WORDS in body
    assert "Keep" not in caplog.text
    assert "hush" not in caplog.text


async def test_a_redirect_is_a_refusal_even_if_the_url_allows_it(coach, receiver, destinations):
    receiver.answer = lambda request: (307, {"location": "/b"}) if request.path == "/a" else 200
    async with dispatching(coach, destinations(phone("a", "me", "?redirect=yes"))) as running:
        await coach.send({"type": "check_in", "mood": 6})
        await coach.advance("2025-01-07T08:00:00Z")
        await running.idle()
    assert [request.path for request in receiver.requests] == ["/a"]
    assert [row.state for row in await backlog(coach)] == ["retrying"]


async def test_a_name_given_to_someone_else_brings_no_backlog(coach, clock, receiver, destinations):
    receiver.answer = lambda request: 500
    async with dispatching(coach, destinations(phone("a", "p1"))) as running:
        await coach.send({"subject": "p1", "type": "check_in", "mood": 6})
        await coach.advance("2025-01-07T08:00:00Z")
        await running.idle()
    assert len(await backlog(coach)) == len(receiver.requests) == 1
    clock.set(timedelta(minutes=1))
    async with dispatching(coach, destinations(phone("a", "p2"))) as running:
        await running.idle()
    assert len(receiver.requests) == 1
    assert await backlog(coach) == []


@pytest.mark.parametrize("query", ["", "?overflow=truncate"])
@pytest.mark.parametrize(
    "limits",
    [
        {"body_maxlen": 140},
        {"body_max_line_count": 1},
        {"body_max_line_count": 2, "title_maxlen": 0},
        {"body_max_line_count": 2, "title_maxlen": 0, "body_maxlen": 160},
    ],
)
async def test_help_lines_arrive_whole_whatever_a_services_limits(
    clock, receiver, destinations, monkeypatch, limits, query
):
    for name, value in limits.items():
        monkeypatch.setattr(NotifyJSON, name, value)
    targets = destinations(phone("a", "me", query) + 'title = "Coach"')
    async with Controller(":memory:", clock=clock) as coach, dispatching(coach, targets) as running:
        await coach.send({"type": "help_requested"})
        await coach.advance("2025-01-07T08:00:00Z")
        await running.idle()
        [text] = await notifications(coach, "me")
    assert len(text) > 160
    assert "\n" in text
    assert " ".join(bodies(receiver, "/a")).removeprefix("Coach").split() == text.split()
    assert max(map(len, bodies(receiver, "/a"))) <= NotifyJSON.body_maxlen
