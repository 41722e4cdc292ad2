"""History and its mending, and what Today says, as a browser with no scripts has them."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.handlers.me.living import Host, settle_in
from tests.pages.visiting import words


@pytest.fixture
def host(database):
    with Host(database) as started:
        settle_in(started, "ana")
        yield started


@pytest.fixture
def me(host):
    with closing(host.client("ana")) as http:
        yield http


def submit(http, page, form_id, **fields):
    """A form as the page drew it."""
    action, form = re.search(
        rf'(?s)<form id="{form_id}[^>]*action="/coach([^"]*)"(.*?)</form>', page.text
    ).groups()
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form))
    return http.post(action, data=hidden | fields)


def pressed(page):
    found = re.findall(r'(?s)aria-pressed="true">(.*?)</button>', page.text)
    return [" ".join(re.sub(r"<[^>]*>", " ", each).split()) for each in found]


def test_a_forgotten_day_is_mended_and_the_streak_follows(host, me):
    for days in (-3, -2):
        host.send("ana", "task_completed", task="walk", at=str(host.date(days)))
    assert 'href="/coach/me/day/2025-03-04"' in me.get("/me/history").text
    page = submit(me, me.get("/me/day/2025-03-04"), "toggle-walk", done="yes")
    page = submit(me, page, "toggle-pills20:00", done="yes")
    page = submit(me, page, "amount-read", amount=4)
    page = submit(me, page, "mood-", mood=4)
    page = submit(me, page, "mood-", mood=8)
    assert pressed(page) == ["Good", "Walk", "Tablets · 20:00 Taken"]
    assert "Read At least 10 pages 4 so far" in words(page)
    today = host.today("ana")
    assert (today.habits[0].streak, today.days[-2].mood, today.done) == (3, 8, [])
    page = submit(me, page, "toggle-walk", done="no")
    assert pressed(submit(me, page, "toggle-pills20:00", done="no")) == ["Good"]
    assert host.today("ana").habits[0].streak == 0
    assert me.get("/me/day/2025-03-06").status_code == 404


def test_any_old_entry_can_be_changed_though_it_has_no_id(host, me):
    host.send("ana", "check_in", mood=5, note="Frist", at="2025-03-04")
    host.send("ana", "journal", text="Stays", at="2025-03-04")
    host.send("ana", "journal", text="Goes", at="2025-03-04")
    host.send("ana", "task_completed", task="walk", at="2025-03-04")
    host.wait(days=40)
    page = me.get("/me/day/2025-03-04")
    assert pressed(page) == ["Okay", "Walk"]
    page = submit(me, page, r"delete-[\d-]+-2\"", only="words")
    page = submit(me, submit(me, page, "note-", text="First"), "toggle-walk", done="no")
    page = submit(me, page, "toggle-pills08:00", done="yes")
    assert pressed(page) == ["Okay", "Tablets · 08:00 Taken"]
    assert re.findall(r'class="words">(\w+)', page.text) == ["Stays", "First"]
    page = submit(me, page, r"delete-[\d-]+-1\"", only="words")
    assert (pressed(page)[0], host.sent("ana", "check_in")[-1]["mood"]) == ("Okay", 5)
    assert re.findall("Frist|First|Goes|Stays", me.get("/me/export").text) == ["Stays"]


def test_a_keepsake_that_is_edited_is_still_kept(host, me):
    me.post("/me/keepsakes", data={"text": "The see"})
    stale = page = me.get("/me/day/2025-03-05")
    submit(me, page, "note-", text="The sea")
    assert re.findall(r'class="words">([\w ]+)', me.get("/me/keepsakes").text) == ["The sea"]
    refused = submit(me, stale, "note-", text="A lake")
    assert (refused.status_code, "The sea" in refused.text) == (409, True)


def test_notes_stay_on_their_dates_after_a_move(host, me):
    host.send("ana", "journal", text="Late in London", at="2025-03-04T23:00Z")
    host.wait(days=1)
    host.send("ana", "settings", timezone="Asia/Tokyo")
    host.wait(hours=14)
    host.send("ana", "journal", text="Early in Tokyo")
    page = submit(me, me.get("/me/day/2025-03-04"), "note-", text="Late in Leeds")
    assert "23:00 Late in Leeds" in words(page)
    assert "08:00 Early in Tokyo" in words(me.get("/me/day/2025-03-07"))


@pytest.mark.parametrize("change", [{"timezone": "Pacific/Honolulu"}, {"day_start": "11:00"}])
def test_a_clock_that_is_set_back_to_yesterday_leaves_today_whole(host, me, change):
    host.send("ana", "settings", **change)
    host.wait(minutes=5)
    waited = {"at": f"{host.date()}T09:04Z", "revision": str(host.date())}
    me.post("/me/tick", data={"task": "walk", **waited}).raise_for_status()
    me.post("/me/mood", data={"mood": 2})
    assert pressed(me.post("/me/mood", data={"mood": 8})) == ["Good", "Walk"]
    assert pressed(me.get("/me/day/2025-03-05")) == ["Good", "Walk"]
    assert pressed(me.get("/me/day/2025-03-04")) == []
    assert host.today("ana").days[-1].mood == 8
    with closing(host.client(None)) as operator:
        assert "5 Mar" in words(operator.get("/desk/subject?name=ana"))


def test_undoing_a_mood_brings_back_the_one_that_it_replaced(host, me):
    me.post("/me/mood", data={"mood": 8})
    page = me.post("/me/mood", data={"mood": 4})
    for _ in range(2):
        assert pressed(submit(me, page, "undo", **page.url.params)) == ["Good"]
    assert host.today("ana").days[-1].mood == 8
    assert me.get("/me/day/2025-03-05").text.count('id="entry-') == 1


def test_a_day_on_which_the_page_was_only_opened_is_not_a_day_logged(host, me):
    me.post("/me/mood", data={"mood": 8})
    host.wait(days=1)
    me.get("/me")
    assert "Days logged 1 " in words(me.get("/dashboard"))


def test_a_month_is_picked_and_words_are_found(host, me):
    for day, mood in enumerate((1, 3, 5, 8, 10), 1):
        host.send("ana", "check_in", mood=mood, note=f"Café <i>{day}", at=f"2024-01-0{day}")
    months = re.findall(r'<option value="([\d-]+)"', me.get("/me/history").text)
    assert (months[0], months[-1], len(months)) == ("2025-03", "2024-01", 15)
    january = words(me.get("/me/history?month=2024-01"))
    assert "1 Very low. 2 Low. 3 Okay. 4 Good. 5 Great." in january
    found = me.post("/me/history/search", data={"words": "CAFE 3"})
    assert "1 entry was found. What you wrote 3 January 2024 Café <i>3" in words(found)


def test_today_tells_the_truth(host, me):
    for days in (-10, -3):
        at = f"{host.date(days)}T09:00Z"
        host.send("ana", "habit_set", habit="call", title="Call", per_week=1, at=at)
        host.send("ana", "task_completed", task="call", at=at)
    me.post("/me/mood", data={"mood": 2})
    me.post("/me/mood", data={"mood": 8})
    assert host.today("ana").days[-1].mood == 8
    host.wait(minutes=11)
    me.post("/me/mood", data={"mood": 6})
    assert host.today("ana").days[-1].mood == 7
    page = me.post("/me/tick", data={"task": "smoke", "amount": 12})
    assert "box full" not in page.text
    assert '"over">That is over your limit' in page.text
    assert "Call 0 of 1 this week · 2 weeks in a row" in words(page)
    too_old = me.post("/me/rest/ill", data={"from": "2025-02-01", "until": "2025-03-01"})
    assert "Days before 19 February" in too_old.text
    assert 'name="keep_essential" checked' in me.get("/me/rest/pause").text
    paused = me.post("/me/rest/pause", data={"until": "2025-03-09", "keep_essential": "on"})
    assert "pause until 9 March. Only reminders for essentials will come." in words(paused)
    host.send("ana", "settings", country="US")
    assert "Tablets · 8:00 PM" in words(me.get("/me"))


def test_a_habit_that_was_put_away_comes_back(host, me):
    page = me.post("/me/habits/archive", data={"habit": "pills"})
    assert "Tablets" not in page.text
    assert "Tablets" in submit(me, page, "undo", **page.url.params).text
    assert len(host.today("ana").habits[1].doses) == 2


@pytest.mark.parametrize(
    ("path", "form", "kind"),
    [
        ("/me/habits/edit", {"title": "Swim"}, "habit_set"),
        ("/me/keepsakes", {"text": "The sea"}, "journal"),
        ("/me/tick", {"task": "pills", "dose": "08:00"}, "task_completed"),
    ],
)
def test_two_tabs_that_send_the_same_thing_at_once_do_it_once(database, host, me, path, form, kind):
    before = len(host.sent("ana", kind))
    with Host(database) as other, ThreadPoolExecutor(4) as tabs:  # a second worker
        urls = [worker.url + path for worker in (host, other) * 2]
        answers = tabs.map(lambda url, tab: me.post(url, data={**form, "form": tab}), urls, "abcd")
        assert {each.status_code for each in answers} <= {200, 422}
    assert len(host.sent("ana", kind)) == before + 1


@pytest.mark.parametrize(("starts", "later"), [(-2, 3), (-2, 14), (-2, 20), (25, 20)])
def test_time_off_can_be_ended_however_long_ago_it_was_asked_for(host, me, starts, later):
    for days in (-3, 0):
        host.send("ana", "task_completed", task="walk", at=f"{host.date(days)}T08:00Z")
    me.post("/me/rest/away", data={"from": str(host.date(starts)), "until": str(host.date(40))})
    host.wait(days=later)
    page = me.get("/me")
    before, signal = host.today("ana"), re.search(r'name="signal" value="(.+?)"', page.text)[1]
    assert 'action="/coach/me/back"' not in submit(me, page, "back-1", signal=signal).text
    after = host.today("ana")
    assert (after.days[:-1], after.habits[0].streak) == (before.days[:-1], before.habits[0].streak)
    assert (after.days[-1].protected, after.habits[0].offered) == (False, True)


def test_an_amount_is_shown_as_it_was_given(host, me):
    me.post("/me/habits/edit", data={"title": "Drops", "bound": "at_most", "amount": 0.25})
    page = me.post("/me/tick", data={"task": host.today("ana").habits[-1].habit, "amount": 0.04})
    assert "Drops At most 0.25 0.04 so far" in words(page)


def test_a_habit_cannot_be_given_the_title_of_another(host, me):
    refused = me.post("/me/habits/edit", data={"habit": "read", "title": "walk"})
    assert "already have a habit" in refused.text
    me.post("/me/habits/edit", data={"habit": "read", "title": "READ"}).raise_for_status()
