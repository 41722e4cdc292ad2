import re
import signal
import subprocess
import tomllib
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.translation import shipped_translation
from tests.handlers.me.people import DAYLIO, sent, signed_in, today
from tests.pages.hosting import Hosted
from tests.pages.visiting import words
from tests.service.running import HANDRAIL, TOKEN, path_of

READABLE = ["", "/history", "/keepsakes", "/settings", "/why", "/habits", "/export"]


@pytest.fixture
def me(service, name):
    with signed_in(service, name, habit=["<b>Walk</b>"]) as http:
        yield http


@pytest.mark.parametrize("part", ["page", "report"])
def test_both_languages_have_the_same_words(part):
    def shape(words):
        if isinstance(words, dict):
            assert not words.keys() & dir(dict)  # a template would print the method
            return {key: shape(value) for key, value in words.items()}
        return len(words) if isinstance(words, list) else set(re.findall(r"\{(?!n\})\w+", words))

    spanish = tomllib.loads(shipped_translation("es"))["languages"]["es"]["words"][part]
    assert shape(getattr(Profile.load().words, part)) == shape(spanish)


def test_a_profile_translates_the_page_and_the_report_as_it_does_a_message(tmp_path):
    (tmp_path / "own.toml").write_text(
        """
        words.page.tabs.history = "Looking back"
        languages.es-AR.help_resources = ["Llamá al 135."]
        [languages.fr.words]
        page = { language = "Français", tabs.today = "<b>Aujourd’hui</b>" }
        report.page.title = "Ton histoire"
        """,
        "utf-8",
    )
    with Hosted(tmp_path / "coach.db", TOKEN, profile=tmp_path / "own.toml") as service:
        with signed_in(service, "claire", language="fr-CA") as claire:
            page = claire.get("/me").text
            assert '<html lang="fr"' in page
            assert "&lt;b&gt;Aujourd’hui" in page
            assert "Looking back" in page
            offered = re.search(
                r'(?s)name="language">(.*?)</select>', claire.get("/me/settings").text
            )
            assert re.findall(r">([^<]+)</option>", offered[1]) == [
                *("English", "Español", "Español (es-AR)", "Français")
            ]
            claire.post("/me/mood", data={"mood": 8})
            assert "Ton histoire" in claire.get("/dashboard", params={"subject": "claire"}).text
        with signed_in(service, "sol", language="es-AR") as sol:
            assert "Llamá al" in sol.get("/me/help").text


def test_a_session_reaches_nothing_of_another_person(service, me, name):
    me.post("/me/write", data={"text": "a private thought", "keep": "on"})
    mine = sent(service, name, "journal")[0]["id"]
    with signed_in(service, "other", language="en") as other:
        for path in READABLE:
            assert "private thought" not in other.get(f"/me{path}", params={"subject": name}).text
        other.post("/me/undo", data={"undo": mine, "subject": name})
        assert other.get(path_of(name)).status_code == 401
        owner = re.search(r'data-owner="(\w+)"', me.get("/me").text)[1]
        assert (
            other.post("/me/mood", data={"mood": 2}, headers={"X-Owner": owner}).status_code == 401
        )
        lines = f'{{"type":"check_in","mood":1,"subject":"{name}","at":"2024-01-01T10:00Z"}}'
        other.post("/me/import", files={"file": ("x.csv", lines)})  # it becomes their own
    assert sent(service, name, "check_in") == []
    assert "private thought" in me.get("/me/keepsakes").text
    assert {service.anonymous.get(f"/me{path}").status_code for path in READABLE} == {401}
    assert "tel:988" in service.anonymous.get("/me/help").text


def test_a_post_from_another_site_is_refused(service, me, name):
    forged = me.post("/me/erase", data={"sure": "on"}, headers={"Sec-Fetch-Site": "cross-site"})
    assert forged.status_code == 403
    assert today(service, name)["habits"][0]["title"] == "<b>Walk</b>"
    assert "<b>Walk" not in me.get("/me").text


def test_a_tap_whose_answer_was_lost_counts_once(service, me, name):
    me.post("/me/mood", data={"mood": 6, "form": "tap"})
    again = {"mood": 6, "form": "tap", "at": (datetime.now(UTC) - timedelta(seconds=9)).isoformat()}
    assert me.post("/me/mood", data=again).status_code == 200
    assert len(sent(service, name, "check_in")) == 1
    assert me.post("/me/mood", data={"mood": 11}).status_code == 422


def test_time_off_and_a_pause_begin_and_end(service, me, name):
    last = datetime.now(UTC).date() + timedelta(3)
    page = me.post("/me/rest/ill", data={"until": str(last)}).text
    assert "resting until" in page
    signal_id = re.search(r'name="signal" value="(\w+)"', page)[1]
    assert "resting until" not in me.post("/me/back", data={"signal": signal_id}).text
    assert me.post("/me/rest/away", data={"until": "2001-01-01"}).status_code == 422
    me.post("/me/rest/pause", data={"until": str(last)})
    assert "You paused" in me.get("/me/why").text
    me.post("/me/resume", data={"form": "resume"})
    assert not today(service, name)["status"]["paused"]


def test_habits_and_settings_can_be_changed(service, me, name):
    habit = today(service, name)["habits"][0]["habit"]
    form = {"habit": habit, "title": "Run", "often": "3", "remind_at": ["07:30", ""]}
    me.post("/me/habits/edit", data=form)
    (changed,) = today(service, name)["habits"]
    assert (changed["title"], changed["terms"]["per_week"]) == ("Run", 3)
    assert "at least one day" in me.post("/me/habits/edit", data=form | {"often": "days"}).text
    me.post("/me/habits/archive", data={"habit": habit})
    assert today(service, name)["habits"] == []
    assert "Ajustes" in me.post("/me/settings", data={"language": "es", "read_journal": "on"}).text


def test_a_habit_twice_a_day_is_a_tap_for_each_time(service, me, name):
    form = {"title": "Tablets", "often": "2 a day"}
    assert "Tablets 2 times a day" in words(me.post("/me/habits/edit", data=form))
    habit = today(service, name)["habits"][1]["habit"]
    assert '"2 a day" selected' in me.get("/me/habits/edit", params={"habit": habit}).text
    dose = {"task": habit, "amount": 1}
    assert "Tablets 1 of 2" in words(me.post("/me/tick", data=dose))
    assert not today(service, name)["habits"][1]["done"]
    assert "2 of 2" in words(slip := me.post("/me/tick", data=dose))
    assert "1 of 2" in words(me.post("/me/undo", data=dict(slip.url.params)))


def test_a_weekly_amount_says_how_far_the_week_has_come(service, me, name):
    form = {"title": "Run", "amount": 15, "unit": "km", "per": "week"}
    assert "Run Over the week · At least 15 km" in words(me.post("/me/habits/edit", data=form))
    run = {"task": today(service, name)["habits"][1]["habit"], "amount": 2.5}
    assert "Run 2.5 of 15 km this week 2.5 so far" in words(me.post("/me/tick", data=run))


def test_no_english_reaches_a_spanish_speaker(service, name):
    with signed_in(service, name, language="es") as me:
        me.post("/me/write", data={"text": "Quiero suicidarme"})
        diary = {"file": ("d.csv", DAYLIO + "2024-03-06,,,20:00,cansancio,,,\n")}
        imported = me.post("/me/import", files=diary, data={"asked": "yes"})
        assert "1 entrada tiene un ánimo que Handrail no conoce" in words(imported)
        assert 'href="/dashboard"' in me.get("/me/history").text
        report = me.get("/dashboard")
        assert "entradas antiguas" not in words(report)  # they count, however old
        for page in (imported, report, me.post("/me/import", files={"file": ("x", b"\0\1")})):
            assert '<html lang="es"' in page.text
            text = re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", page.text)
            assert re.findall(r"(?i)\b(?:the|you|your|of|is|on|mood|out)\b", text) == []


def test_help_shows_the_plan_and_a_message_button_works(service, me, name):
    me.post("/me/plan", data={"text": "Ring Sam"})
    assert "Ring Sam" in me.post("/me/help", data={"id": "help"}).text
    assert today(service, name)["status"]["risk"] == "acute"
    press = re.search(r'name="press" value="([^"]+)"', me.get("/me").text)[1]
    page = words(me.post("/me/answer", data={"press": press}))
    assert page.index("How are you feeling?") < page.index("116 123")  # help no longer leads
    assert today(service, name)["status"]["risk"] == "watchful"


def test_a_diary_comes_in_once_and_everything_can_leave(service, me, name):
    upload = {"file": ("daylio.csv", DAYLIO)}
    assert "added" in me.post("/me/import", files=upload).text
    assert "here already" in me.post("/me/import", files=upload).text
    assert "A fine day" in me.get("/me/history?month=2024-03").text
    assert me.post("/me/import", files={"file": ("x", b"\0\1")}).status_code == 422
    assert "A fine day" in me.get("/me/export").text
    assert "is erased" in me.post("/me/erase", data={"sure": "on"}).text
    assert service.http.get(path_of(name)).status_code == 404
    assert me.get("/me").status_code == 401


def test_the_first_visit_can_be_an_import(service, name):
    with signed_in(service, name) as http:
        form = {"timezone": "Europe/Madrid", "language": "es"}
        http.post("/me/import", data=form, files={"file": ("d.csv", DAYLIO)}).raise_for_status()
    chosen = today(service, name)["settings"]
    assert (chosen["timezone"], chosen["language"], chosen["country"]) == (*form.values(), "ES")


def test_the_app_lets_in_only_whoever_opens_its_link_first(tmp_path):
    command = [*HANDRAIL, "app", "--db", str(tmp_path / "mine.db"), "--port", "0", "--no-browser"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as app:
        try:
            link = next(line.strip() for line in app.stdout if "http://127.0.0.1:" in line)
            options = {"base_url": link.partition("/invite")[0], "trust_env": False, "timeout": 60}
            with httpx.Client(**options) as mine, httpx.Client(**options) as neighbour:
                assert "Welcome" in mine.post(link, follow_redirects=True).text
                assert neighbour.post(link).status_code == 410
                own = mine.build_request("GET", "/me")
                assert "handrail_session" in own.headers["cookie"]
                for path in ("/", "/me"):  # only built, to see what another port would be sent
                    assert (
                        "cookie"
                        not in mine.build_request("GET", f"http://127.0.0.1:1{path}").headers
                    )
                    bare = neighbour.get(own.url.copy_with(path=path))
                    assert own.url.path.split("/")[1] not in f"{bare.headers}{bare.text}"
                for path in (link, "/me", "/desk"):  # as after a restart, with nobody to ask
                    assert (
                        "newest link" in neighbour.get(path, headers={"Accept": "text/html"}).text
                    )
                for path in ("/me", "/desk", "/dashboard", "/v1/subjects/me"):
                    assert neighbour.get(path).status_code == 401
        finally:
            app.send_signal(signal.SIGINT)
        assert app.wait(30) == 0
        assert "request_id" not in app.stderr.read()
