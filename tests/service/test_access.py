import time

import httpx
import jwt
import pytest

from handrail import Engine
from handrail.engine import runtime_of
from handrail.service import create_app
from handrail.service.access import Caller, Keys
from tests.service.running import PULSE, TOKEN, bearer, events, fault, path_of

OF_A_SUBJECT = [
    ("GET", "/v1/subjects/{subject}"),
    ("GET", "/v1/subjects/{subject}/today"),
    ("GET", "/v1/subjects/{subject}/history"),
    ("GET", "/v1/subjects/{subject}/explain"),
    ("GET", "/v1/subjects/{subject}/export"),
    ("GET", "/v1/effects?subject={subject}"),
    ("GET", "/dashboard?subject={subject}"),
    ("DELETE", "/v1/subjects/{subject}"),
]
REVOKING = ("DELETE", "/v1/subjects/{subject}/access")
OF_THE_OPERATOR = [
    ("GET", "/metrics"),
    ("GET", "/v1/flags"),
    ("GET", "/v1/undelivered"),
    ("GET", "/v1/machines"),
    ("GET", "/v1/machines/{machine}/instances"),
    ("POST", "/v1/tokens"),
]
OTHERS = [("POST", "/v1/signals"), ("GET", "/healthz")]


def test_these_tests_know_every_route(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    served = {(method.upper(), path) for path in paths for method in paths[path]}
    known = [*OF_A_SUBJECT, *OF_THE_OPERATOR, *OTHERS, REVOKING]
    assert served == {(method, path.partition("?")[0]) for method, path in known}


def test_everything_but_health_needs_the_token(guarded):
    routes = [*OF_A_SUBJECT, *OF_THE_OPERATOR, OTHERS[0], ("GET", "/openapi.json"), ("GET", "/x")]
    for headers in ({}, bearer(TOKEN[:-1]), bearer(TOKEN + "x"), {"Authorization": TOKEN}):
        for method, path in routes:
            response = guarded.anonymous.request(
                method, path.format(subject="p", machine="m"), headers=headers
            )
            assert response.status_code == 401, path
            assert response.headers["www-authenticate"].startswith("Bearer")
    assert guarded.anonymous.get("/healthz").json() == {"status": "ok"}


def test_a_subjects_token_does_everything_for_that_subject(guarded):
    with guarded.client(bearer(guarded.mint("Zoë/1.0"))) as own:
        assert own.post("/v1/signals", json=PULSE).json()["status"]["subject"] == "Zoë/1.0"
        for method, path in OF_A_SUBJECT:
            assert own.request(method, path.format(subject="Zo%C3%AB%2F1.0")).is_success, path
    assert guarded.http.get(path_of("Zoë/1.0")).status_code == 404


def test_a_subjects_token_cannot_tell_who_else_exists(guarded, name):
    before = guarded.send("present", PULSE)["status"]
    with guarded.client(bearer(guarded.mint(name))) as own:
        for method, path in [*OF_A_SUBJECT, REVOKING]:
            real, absent = (own.request(method, path.format(subject=s)) for s in ("present", "no"))
            assert (real.status_code, real.text) == (403, absent.text), path
        for method, path in OF_THE_OPERATOR:
            assert fault(own.request(method, path, json={"subject": name})) == (403, "forbidden")
    assert guarded.http.get(path_of("present")).json() == before


def test_a_subjects_token_sends_for_no_other(guarded, name):
    guarded.send("neighbour", {**PULSE, "id": "theirs"})
    others = [{**PULSE, "subject": s, "id": "theirs"} for s in ("neighbour", "me", None, [name])]
    with guarded.client(bearer(guarded.mint(name))) as own:
        assert fault(own.post("/v1/signals", json=others[0])) == (403, "subject")
        mine, *refused = own.post("/v1/signals", json=[PULSE, *others]).json()
    assert mine["status"]["subject"] == name
    assert [each["error"]["status"] for each in refused] == [403] * 4
    assert len(guarded.http.get(path_of("neighbour", "/history")).json()) == 1


def test_a_subjects_listings_show_nothing_of_the_others(guarded, name):
    headers = bearer(guarded.mint(name))
    (first,) = guarded.send(name, PULSE)["effects"]
    with guarded.stream(headers) as response:
        stream = events(response)
        assert next(stream) == (first["id"], first)
        theirs = guarded.send("somebody-else", {"type": "journal", "text": "I want to kill myself"})
        (second,) = guarded.send(name, PULSE)["effects"]
        assert next(stream) == (second["id"], second)
    # Another's effect is no better known than one that never was, and no position shows.
    for after in ("0", theirs["effects"][0]["id"], "0123456789abcdef-00000001"):
        page = guarded.http.get("/v1/effects", params={"after": after}, headers=headers).json()
        assert page == {"effects": [first, second], "next": second["id"]}
    assert "somebody-else" in guarded.http.get("/dashboard").text
    assert "somebody-else" not in guarded.http.get("/dashboard", headers=headers).text


def test_a_token_expires_and_takes_its_stream_with_it(guarded, name):
    headers, minted = bearer(guarded.mint(name, expires_in=2)), time.time()
    with guarded.stream(headers) as response:
        assert response.status_code == 200
        assert list(events(response)) == []
    assert time.time() > minted + 1
    time.sleep(0.05)
    assert guarded.http.get("/v1/effects", headers=headers).status_code == 401


def test_a_changed_token_is_worthless(guarded, name):
    token = guarded.mint(name)
    head, _, signature = token.split(".")
    claims = jwt.decode(token, options={"verify_signature": False})
    forged = [jwt.encode(claims, None, "none"), jwt.encode(claims, TOKEN * 2), token[:-43], "é.."]
    for change in ({"sub": "someone"}, {"sub": None}, {"exp": claims["exp"] + 1}):
        body = jwt.encode(claims | change, None, "none").split(".")[1]
        forged.append(f"{head}.{body}.{signature}")
    for each in forged:
        headers = {"Authorization": f"Bearer {each}".encode()}
        assert guarded.http.get("/v1/effects", headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "subject"),
        ({"subject": ""}, "subject"),
        ({"subject": "p", "expires_in": 0}, "expires_in"),
        ({"subject": "p", "expires_in": 30 * 86400 + 1}, "expires_in"),
        ({"subject": "p", "ttl": 5}, "ttl"),
        ([], "body"),
    ],
)
def test_a_bad_request_for_a_token_names_the_field(guarded, body, field):
    assert fault(guarded.http.post("/v1/tokens", json=body)) == (422, field)


def test_the_cookie_opens_the_pages_and_none_of_the_api(guarded, name):
    guarded.send(name, PULSE)
    with guarded.client() as browser:
        assert browser.post("/sign-in", data={"token": TOKEN}).status_code == 303
        cookie = browser.cookies["handrail_session"]
        assert TOKEN not in cookie
        assert browser.get("/dashboard", params={"subject": name}).status_code == 200
    for headers in ({"Cookie": f"handrail_session={cookie}"}, bearer(cookie)):
        for method, path in [*OF_A_SUBJECT, *OF_THE_OPERATOR, OTHERS[0]]:
            if "dashboard" not in path:
                response = guarded.anonymous.request(
                    method, path.format(subject=name, machine="m"), headers=headers
                )
                assert response.status_code == 401, path


def test_signing_in_with_a_subjects_token_stays_with_that_subject(guarded, name):
    with guarded.client() as browser:
        browser.post("/sign-in", data={"token": guarded.mint(name)})
        assert fault(browser.get("/dashboard?subject=other")) == (403, "subject")


def test_sign_in_is_from_the_services_own_page_and_secure_on_tls(guarded):
    def sign_in(origin):
        with guarded.client({"Origin": origin, "Host": "coach.example"}) as browser:
            return browser.post("/sign-in", data={"token": TOKEN})

    assert fault(sign_in("https://elsewhere.example")) == (403, "other_origin")
    assert "Secure" in sign_in("https://coach.example").headers["set-cookie"]


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "other_host"),
        ({"Host": "localhost.rebound.example:8000"}, "other_host"),
        ({"Host": "127.0.0.1.rebound.example"}, "other_host"),
        ({"X-Forwarded-For": "203.0.113.9"}, "other_host"),
        ({"Origin": "https://elsewhere.example"}, "other_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "other_origin"),
        ({"Origin": "null"}, "other_origin"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, "other_origin"),
        ({"Sec-Fetch-Site": "same-site"}, "other_origin"),
    ],
)
def test_with_no_token_another_origin_can_neither_read_nor_post(local, headers, code):
    local.send("private", PULSE)
    for method, path in [*OF_A_SUBJECT, *OF_THE_OPERATOR, OTHERS[0], ("OPTIONS", "/v1/signals")]:
        response = local.http.request(
            method, path.format(subject="private", machine="m"), headers=headers
        )
        assert fault(response) == (403, code)
        assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("kind", [None, "text/plain", "text/plain; application/json"])
def test_what_a_form_can_send_is_not_a_signal(local, kind):
    headers = {"Content-Type": kind} if kind else {}
    response = local.http.post("/v1/signals", content=b'{"type": "tick"}', headers=headers)
    assert fault(response) == (415, "wrong_type")


def test_with_no_token_local_callers_get_in_but_cannot_mint(local):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in ({"Host": "LocalHost:1"}, {"Host": "[::1]:1"}, {"Origin": local.url}, link):
        assert local.http.get("/v1/effects?after=now", headers=headers).status_code == 200
    assert fault(local.http.post("/v1/tokens", json={"subject": "p"})) == (403, "forbidden")


def test_only_the_operator_takes_and_closes_flags(guarded, name):
    def listed():
        return guarded.http.get("/v1/flags", params={"subject": name}).json()

    guarded.send(name, {"type": "help_requested"})
    (flag,) = listed()
    assert flag in guarded.http.get("/v1/flags").json()
    taken = {"type": "flag_taken", "flag": flag["flag"], "by": "Sam"}
    closed = {**taken, "type": "flag_closed", "outcome": "Spoke to them."}
    with guarded.client(bearer(guarded.mint(name))) as own:
        answers = own.post("/v1/signals", json=[taken, closed]).json()
    assert ([each["error"]["status"] for each in answers], listed()) == ([403, 403], [flag])
    minted = guarded.http.post("/v1/tokens", json={"subject": name, "signals": ["flag_closed"]})
    assert fault(minted) == (422, "signals")
    guarded.send(name, closed)
    assert listed() == []


def test_a_token_from_a_clock_that_ran_ahead_is_refused_once_it_is_back(guarded, name, monkeypatch):
    guarded.http.post("/v1/signals", json={**PULSE, "subject": name})
    keys, now = Keys(TOKEN), time.time()
    grant = keys.holder_of(guarded.mint(name).encode()).grant

    def status_with_one_made(ahead):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: now + ahead)
            token = keys.sign(Caller(name, int(now + ahead + 3600), grant=grant))
        return guarded.http.get(path_of(name), headers=bearer(token)).status_code

    assert (status_with_one_made(5), status_with_one_made(86400)) == (200, 401)


async def test_a_leap_of_the_clock_neither_forgets_a_revocation_nor_shuts_anyone_out(
    database, monkeypatch
):
    async with Engine(database) as engine:
        transport = httpx.ASGITransport(create_app(engine, token=TOKEN))
        http = httpx.AsyncClient(transport=transport, base_url="http://h", headers=bearer(TOKEN))

        async def token_for(subject):
            return (await http.post("/v1/tokens", json={"subject": subject})).json()["token"]

        async def works(token):
            return (await http.get("/v1/effects", headers=bearer(token))).status_code == 200

        revoked, now = await token_for("ana"), time.time
        await http.delete("/v1/subjects/ana/access")
        for years in (1, 2):
            monkeypatch.setattr(time, "time", lambda years=years: now() + years * 365 * 86400)
            await http.delete("/v1/subjects/bo/access")
            await http.delete(f"/v1/subjects/cy{years}/access")
        monkeypatch.setattr(time, "time", now)
        assert not await works(revoked)
        for subject in ("ana", "bo", "cy1"):
            assert await works(token := await token_for(subject))
            await http.delete(f"/v1/subjects/{subject}/access")
            assert not await works(token)


async def test_erasing_leaves_nothing_that_confirms_a_guess_at_the_name(database):
    def rows(tx):
        tables = tx.schema.tables.items()
        return {name: tx.select(name, [*table.columns]) for name, table in tables}

    async with Engine(database) as engine:
        transport = httpx.ASGITransport(create_app(engine, token=TOKEN))
        http = httpx.AsyncClient(transport=transport, base_url="http://h", headers=bearer(TOKEN))
        token = (await http.post("/v1/tokens", json={"subject": "ana"})).json()["token"]
        assert await engine.erase("ana")
        assert (await http.get("/v1/effects", headers=bearer(token))).status_code == 401
        stored = await runtime_of(engine).read(rows)
    assert {name for name in stored if stored[name]} <= {"handrail_store", "profiles", "workers"}
