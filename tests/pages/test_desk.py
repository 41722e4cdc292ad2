import asyncio

import pytest

from handrail import Controller
from handrail.handlers.pages.desk.roster import Glance, grouped
from tests.pages.visiting import AS_A_BROWSER, names, words
from tests.service.running import Service, path_of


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
    assert found(flags_of(desk, "at-risk")[0]["flag"]) == ["at-risk"]
    assert found("%") == []


def test_a_page_says_what_was_said_and_withheld_but_none_of_their_words(desk):
    for subject in ("sinking", "at-risk", "habitual"):
        assert "PRIVATE" in desk.http.get(path_of(subject, "/history")).text
        assert "PRIVATE" not in page_of(desk, subject).text
    sinking = words(page_of(desk, "sinking"))
    assert "Collapse began." in sinking
    assert "Withheld It was during their quiet hours." in sinking
    assert "other words" not in sinking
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


def test_long_lists_have_pages_and_follow_changes(database, tmp_path):
    async def fill():
        async with Controller(database) as coach:
            moods = ({"subject": f"p{n:03}", "type": "check_in", "mood": 7} for n in range(130))
            await asyncio.gather(*map(coach.send, moods))

    asyncio.run(fill())
    with Service(tmp_path, db=database) as service:
        assert service.http.get("/").headers["location"] == "/desk"
        assert len(names(service.http.get("/desk"))) == 20
        pages = [names(service.http.get(f"/desk?group=others&page={n}")) for n in (1, 2)]
        assert pages[0] + pages[1] == [f"p{n:03}" for n in range(130)]
        service.send("p129", {"type": "check_in", "mood": 2})
        assert names(service.http.get("/desk"))[0] == "p129"
        assert "Down from 7" in words(page_of(service, "p129"))
