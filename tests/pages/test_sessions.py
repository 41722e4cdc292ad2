import json
from pathlib import Path

import pytest

from tests.pages.hosting import Hosted
from tests.pages.visiting import AS_A_BROWSER, cookie_of, invitation, session_of
from tests.service.running import PULSE, TOKEN, bearer, events, fault, path_of

DESK = [
    ("GET", "/desk"),
    ("GET", "/desk/subject?name=fell"),
    ("GET", "/desk/diagram?name=fell&machine=mode"),
    ("POST", "/desk/flag?name=fell&flag=x"),
    ("POST", "/desk/invite?name=fell"),
    ("POST", "/desk/revoke?name=fell"),
]


def home(service, headers):
    return service.client(headers).get("/").headers["location"]


def is_let_in(service, headers):
    return service.client(headers).get("/dashboard?subject=other").status_code != 401


@pytest.fixture
def invite(run):
    return lambda service, *arguments: run("invite", *arguments, "--db", service.db)


def test_a_link_survives_a_preview_and_signs_in_once(desk, name, invite):
    made = json.loads(invite(desk, name, "--url", desk.url, "--json")[1])
    with desk.client() as first, desk.client() as second:
        assert second.get(made["url"]).status_code == 200
        assert first.post(made["url"]).headers["location"] == "/me"
        assert [second.request(m, made["url"]).status_code for m in ("GET", "POST")] == [410, 410]
        assert first.get(made["url"]).headers["location"] == "/me"
        assert home(desk, cookie_of(first)) == "/me"
        secrets = (made["url"].rpartition("/")[2], first.cookies["handrail_session"])
    kept = b"".join(file.read_bytes() for file in Path(desk.db).parent.iterdir())
    assert not any(secret.encode() in kept for secret in secrets)


def test_a_new_link_replaces_the_old_and_neither_is_a_session(desk, name):
    old, new = invitation(desk, name), invitation(desk, name)
    assert [desk.client().get(path).status_code for path in (old, new)] == [410, 200]
    assert not is_let_in(desk, {"Cookie": f"handrail_session={new.rpartition('/')[2]}"})


def test_invite_takes_a_mounted_services_address_and_refuses_what_is_none(desk, name, invite):
    link = invite(desk, name, "--url", "https://example.org/apps/coach/")[1]
    assert link.startswith("https://example.org/apps/coach/invite/")
    for wrong in ("coach.example.org", "https://example.org/?page=1"):
        code, _, errors = invite(desk, name, "--url", wrong)
        assert (code, "--url" in errors) == (2, True)


def test_a_persons_session_reaches_nothing_of_anothers(desk, name):
    desk.send(name, {"type": "check_in", "mood": 5})
    with desk.client(session_of(desk, name)) as person:
        for method, path in DESK:
            assert person.request(method, path, data={"by": "x"}).status_code == 403, path
            assert desk.client().request(method, path, data={"by": "x"}).status_code == 401, path
        assert person.get("/dashboard?subject=fell").status_code == 403
        assert person.get(path_of("fell")).status_code == 401
        own = person.get("/dashboard").raise_for_status().text
        assert "sinking" not in own
        assert 'href="/me"' in own


def test_a_token_that_lists_its_signals_opens_only_the_report(desk, name):
    token = desk.mint(name, signals=["pulse"])
    with desk.client() as browser:
        browser.post("/sign-in", data={"token": token})
        assert home(desk, cookie_of(browser)) == home(desk, bearer(token)) == "/dashboard"
    assert desk.client(bearer(token)).delete(path_of(name, "/access")).status_code == 403


@pytest.mark.parametrize(
    "forged",
    [{"Origin": "https://elsewhere.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_a_post_from_another_site_is_refused(desk, name, forged):
    posts = [path for method, path in DESK if method == "POST"]
    with desk.client() as browser:
        browser.post("/sign-in", data={"token": TOKEN})
        for path in [*posts, "/sign-out", "/sign-in", "/me/anything", invitation(desk, name)]:
            assert fault(browser.post(path, data={"by": "x"}, headers=forged))[1] == "other_origin"
        assert browser.get("/desk").status_code == 200


@pytest.mark.parametrize(
    ("wanted", "given"),
    [("/desk?q=a", "/desk?q=a"), ("//elsewhere.example", "/"), ("/desk@elsewhere.example", "/")],
)
def test_signing_in_goes_on_only_to_a_page_of_the_service(desk, wanted, given):
    answer = desk.client().post("/sign-in", data={"token": TOKEN, "next": wanted})
    assert answer.headers["location"] == given


def test_signing_out_ends_a_copy_of_the_cookie_but_no_other_device(desk, name):
    phone, laptop = session_of(desk, name), session_of(desk, name)
    with desk.client() as browser:
        browser.post("/sign-in", data={"token": TOKEN})
        operator = cookie_of(browser)
    for cookie in (phone, operator):
        desk.client(cookie).post("/sign-out")
    assert [is_let_in(desk, each) for each in (phone, operator, laptop)] == [False, False, True]


def test_a_notice_is_in_the_browsers_language(desk):
    page = desk.client(AS_A_BROWSER).get("/invite/x", headers={"Accept-Language": "es-AR,en"})
    assert "Este enlace ya no sirve" in page.text


def test_revoking_and_erasing_end_every_way_in(database, invite):
    with Hosted(database, TOKEN) as service:
        endings = {
            "api": lambda: service.http.delete(path_of("api", "/access")),
            "desk": lambda: service.http.post("/desk/revoke?name=desk"),
            "command": lambda: invite(service, "command", "--revoke"),
            "erased": lambda: service.http.delete(path_of("erased")),
        }
        bystander = bearer(service.mint("bystander"))
        for subject, end in endings.items():
            service.send(subject, PULSE)
            ways = [session_of(service, subject), bearer(service.mint(subject))]
            link = invitation(service, subject)
            assert all(is_let_in(service, each) for each in ways)
            end()
            service.send(subject, PULSE)  # an erased name may be given to someone else
            assert not any(is_let_in(service, each) for each in ways), subject
            assert service.client(ways[1]).post("/v1/signals", json=PULSE).status_code == 401
            assert service.client().post(link).status_code == 410
            assert is_let_in(service, bearer(service.mint(subject)))
        assert is_let_in(service, bystander)


def test_a_revoked_tokens_stream_gets_nothing_more(desk, name):
    desk.send(name, PULSE)
    with desk.stream(bearer(desk.mint(name))) as response:
        stream = events(response)
        next(stream)
        desk.http.delete(path_of(name, "/access"))
        desk.send(name, PULSE)
        assert list(stream) == []


def test_with_no_token_no_invitation_is_made_or_accepted(tmp_path, invite):
    with (
        Hosted(tmp_path / "coach.db") as service,
        service.client({"Accept": "text/html"}) as browser,
    ):
        link = invite(service, "ana", "--url", service.url)[1].strip()
        made = browser.post("/desk/invite", data={"name": "ana"})
        for refused in (browser.get(link), browser.post(link), made):
            assert (refused.status_code, "HANDRAIL_TOKEN" in refused.text) == (403, True)
        assert not browser.cookies
