import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from handrail import Controller, SyncController
from handrail.handlers.pages.desk.roster import Glance, grouped
from handrail.reports import report
from tests.pages.hosting import Hosted
from tests.pages.visiting import AS_A_BROWSER, names, words
from tests.service.running import TOKEN, path_of
from tests.support import sql


def page_of(desk, subject):
    return desk.http.get("/desk/subject", params={"name": subject}).raise_for_status()


def flags_of(desk, subject):
    return desk.http.get("/v1/flags", params={"subject": subject}).json()


def test_flags_lead_and_then_the_latest_mood(desk):
    page = desk.http.get("/desk")
    listed = [each for each in names(page) if each[0] != "~"]
    assert listed[:1] == ["at-risk"]
    assert [each for each in listed if each in ("sinking", "flat", "fell", "Zoë", "paused")] == [
        *("sinking", "flat"),  # flagged for today
        *("fell", "Zoë", "paused"),
    ]
    worth_a_look = words(page).partition("Worth a look")[2].partition("Everyone else")[0]
    assert "Mood 1 /10 Down from 8" in worth_a_look
    assert "paused Paused" in words(page)
    assert "dormant Dormant" in words(page)


def test_someone_whom_the_coach_is_sheltering_is_worth_a_look():
    sheltered = Glance("ana", mode="caretaker", mood=5, mood_at=100)
    groups = grouped([sheltered, sheltered._replace(subject="bo", rest="dormant")], [], now=200)
    assert [[each.glance.subject for each in groups[g]] for g in ("low", "others")] == [
        ["ana"],
        ["bo"],
    ]


def test_search_ignores_case_and_accents_and_finds_a_flag(desk):
    def found(q):
        return names(desk.http.get("/desk", params={"q": q}))

    assert found(" ZOE") == ["Zoë"]
    flag = flags_of(desk, "at-risk")[0]["flag"]
    assert found(flag) == found(flag[2:10].upper()) == ["at-risk"]
    desk.send("~Søren Łæ", {"type": "check_in", "mood": 7})
    assert found("soren lae") == ["~Søren Łæ"]
    assert found("%") == []


def test_a_page_says_what_was_said_and_withheld_but_none_of_their_words(desk):
    for subject in ("sinking", "at-risk", "habitual"):
        assert "PRIVATE" in desk.http.get(path_of(subject, "/history")).text
        assert "PRIVATE" not in page_of(desk, subject).text
    sinking = words(page_of(desk, "sinking"))
    assert "Collapse began." in sinking
    assert "Withheld It was during their quiet hours." in sinking
    assert "older message" not in sinking
    assert "Your own plan: “ [their own words] ”" in words(page_of(desk, "at-risk"))
    assert "walk" in words(page_of(desk, "habitual"))
    assert "with someone" not in words(page_of(desk, "habitual"))  # the catalogue has a walk too
    assert page_of(desk, "sinking").text.count('<span class="muted count">') == 14


def test_a_users_machine_is_drawn_with_its_present_state(desk):
    assert '<li aria-current="true"><bdi>waiting</bdi>' in page_of(desk, "job").text
    drawing = desk.http.get("/desk/diagram", params={"name": "job", "machine": "approval"})
    assert "is now in waiting" in drawing.text
    assert desk.http.get("/desk/diagram?name=job&machine=none").status_code == 422


@pytest.mark.parametrize("subject", ["~<script>alert(1)</script>", '~a/b?c=d&e#"f', ".."])
def test_any_name_stays_text_and_has_a_page(desk, subject):
    desk.send(subject, {"type": "help_requested"})
    listing = desk.http.get("/desk", params={"q": subject})
    assert names(listing) == [subject]
    for page in (listing, page_of(desk, subject), desk.http.get("/desk?group=flagged")):
        assert "<script>alert" not in page.text
    (flag,) = flags_of(desk, subject)
    about = {"name": subject, "flag": flag["flag"]}
    desk.http.post("/desk/flag", params=about, data={"by": "<b>", "outcome": "<i>ok"})
    assert "Closed by <b> just now <i>ok" in words(page_of(desk, subject))
    desk.send(subject, {"type": "all_right"})


def test_a_flag_needs_a_name_and_an_outcome_and_closes_once(desk, name):
    desk.send(name, {"type": "help_requested"})
    about = {"name": name, "flag": flags_of(desk, name)[0]["flag"]}

    def post(**form):
        return desk.http.post("/desk/flag", params=about, data=form)

    unnamed = post(by=" ", outcome="Rang them.")
    assert (unnamed.status_code, "Rang them." in unnamed.text) == (422, True)
    assert post(by="Sam", outcome=" ").status_code == 422
    assert post(by="Sam").status_code == 303
    assert flags_of(desk, name)[0]["taken_by"] == "Sam"
    assert post(by="Sam", outcome="Rang them.").status_code == 303
    assert post(by="Kim", outcome="Again.").status_code == 409
    again = {"name": name, "said": "closed"}
    assert "The flag is closed" in desk.http.get("/desk/subject", params=again).text
    desk.send(name, {"type": "help_requested"})
    assert "The flag is closed" not in desk.http.get("/desk/subject", params=again).text
    desk.http.delete(path_of(name))
    assert post(by="Kim").status_code == 404
    assert names(desk.http.get("/desk", params={"q": name})) == []


@pytest.mark.parametrize(
    "path",
    ["/desk/subject?name=nobody", "/dashboard?subject=nobody", "/v1/subjects/nobody", "/nowhere/"],
)
def test_a_browser_is_never_shown_json(desk, path):
    page = desk.http.get(path, headers=AS_A_BROWSER)
    assert (page.status_code, page.headers["content-type"]) == (404, "text/html; charset=utf-8")
    assert desk.http.get(path).json()["error"]["status"] == 404


def test_a_trailing_slash_leads_to_the_page_and_never_off_the_site(desk):
    assert desk.http.get("/dashboard/?subject=x").headers["location"] == "/dashboard?subject=x"
    assert desk.http.get("/desk/").headers["location"] == "/desk"
    assert desk.http.get(f"{desk.url}//elsewhere.example/").status_code == 404


def test_long_lists_have_pages_and_follow_changes(database):
    async def fill():
        async with Controller(database) as coach:
            moods = ({"subject": f"p{n:03}", "type": "check_in", "mood": 7} for n in range(130))
            await asyncio.gather(*map(coach.send, moods))

    asyncio.run(fill())
    with Hosted(database) as service:
        assert service.http.get("/").headers["location"] == "/desk"
        assert len(names(service.http.get("/desk"))) == 20
        pages = [names(service.http.get(f"/desk?group=others&page={n}")) for n in (1, 2)]
        assert pages[0] + pages[1] == [f"p{n:03}" for n in range(130)]
        service.send("p129", {"type": "check_in", "mood": 2})
        assert names(service.http.get("/desk"))[0] == "p129"
        assert "Down from 7" in words(page_of(service, "p129"))


def lists_of(desk, subject, **query):
    page = desk.http.get("/desk", params=query).text
    sections = (each.partition('"') for each in page.split('<section id="')[1:])
    return [name for name, _, rest in sections if f"<bdi>{subject}</bdi>" in rest]


def test_hopeless_words_are_worth_a_look_on_the_desk_and_in_the_report(desk, name):
    desk.send(name, {"type": "check_in", "mood": 7})
    assert lists_of(desk, name) == ["others"]
    desk.send(name, {"type": "journal", "text": "Everything feels hopeless."})
    assert lists_of(desk, name) == ["low"]
    on_the_desk = names(desk.http.get("/desk"))
    people = report(desk.db)["subjects"]
    pressing = [each["subject"] for each in people if each["needs_attention"]]
    known = ("at-risk", "sinking", "flat", name, "fell")
    assert [s for s in pressing if s in known] == [s for s in on_the_desk if s in known] == [*known]


def test_a_job_or_an_agent_is_listed_only_while_it_is_in_trouble(desk, name):
    assert (lists_of(desk, "job"), lists_of(desk, "job", q="job")) == ([], ["agents"])
    assert "No mood" not in words(desk.http.get("/desk?q=job"))
    desk.send(name, {"type": "goal_set", "goal": "Tidy up"})
    desk.send(name, {"type": "identity_reading", "coherence": 0.1})
    assert lists_of(desk, name) == ["agents"]
    desk.send(name, {"type": "run_ended"})
    assert lists_of(desk, name) == []
    abandoned = Glance("run", troubles=("Gone silent",), read_at=1)
    assert not any(grouped([abandoned], [], now=20 * 86400).values())


def test_an_invitation_is_listed_until_they_start_and_a_reload_keeps_its_link(database):
    with Hosted(database, TOKEN) as desk, desk.client() as theirs:

        def made():
            page = desk.http.post("/desk/invite", data={"name": "ana", "form": "one"})
            return re.search(r"/invite/[\w-]+", page.text)[0]

        leaked = made()
        assert (made(), lists_of(desk, "ana", q="an")) == (leaked, ["invited"])
        desk.http.post("/desk/revoke?name=ana")
        assert lists_of(desk, "ana") == []
        assert theirs.post(used := made()).status_code == 303
        assert "Signed in, not started" in words(desk.http.get("/desk"))
        desk.send("ana", {"type": "check_in", "mood": 7})
        assert lists_of(desk, "ana") == ["others"]
        assert made() not in (leaked, used)
        assert theirs.post("/sign-out?own=1").status_code < 400
        assert (made() != used, theirs.post(used).status_code) == (True, 410)


def test_a_spanish_message_is_shown_as_it_was_said_without_their_name(desk, name):
    desk.send(name, {"type": "settings", "language": "es", "name": "PRIVATE"})
    effects = desk.send(name, {"type": "help_requested"})["effects"]
    said = next(each["text"] for each in effects if each["kind"] == "message")
    page = words(page_of(desk, name))
    assert " ".join(said.split())[-150:] in page
    assert "PRIVATE" not in page
    desk.http.delete(path_of(name))


def test_the_flag_of_a_damaged_record_can_be_closed(tmp_path):
    with SyncController(db := tmp_path / "coach.db") as coach:
        coach.send({"subject": "ana", "type": "help_requested"})
        (flag,) = coach.flags()
    sql(db, "UPDATE subjects SET state = x'00ff'")
    with Hosted(db) as desk:
        assert "record is damaged" in words(page_of(desk, "ana"))
        about, form = {"name": "ana", "flag": flag.flag}, {"by": "Sam", "outcome": "Rang."}
        assert desk.http.post("/desk/flag", params=about, data=form).status_code == 303
        assert flags_of(desk, "ana") == []
        desk.send("ana", {"type": "help_requested"})
        assert [each["times"] for each in flags_of(desk, "ana")] == [1]


def test_of_two_who_approve_at_once_the_second_is_told_that_it_has_moved_on(desk, name):
    where = {"name": name, "signal": "approved"}

    def approve(form):
        with desk.client({**desk.http.headers, "origin": desk.url}) as http:
            http.get("/desk/machines")  # so that both are connected beforehand
            together.wait()
            return http.post("/desk/instance", params=where, data=form).status_code

    together = Barrier(2)
    for cost in range(100, 600, 100):
        desk.send(name, {"type": "tool_called", "cost": cost})
        pages = [desk.http.get("/desk/instance", params={"name": name}).text for _ in "ab"]
        hidden = [re.findall(r'name="(form|revision)" value="(\w+)"', page)[:2] for page in pages]
        with ThreadPoolExecutor() as pool:
            answers = pool.map(approve, [dict(each) | {"field.by": "Sam"} for each in hidden])
        assert sorted(answers) == [303, 409]
