"""As a clinic would run it: `handrail serve` on PostgreSQL, behind Caddy with TLS."""

import re
import shutil
import socket
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.handlers.me.people import DAYLIO, sent
from tests.pages.browsing import PHONE
from tests.pages.visiting import NOON_ZONE
from tests.service.running import TOKEN, Service, eventually

CADDYFILE = """{{
    admin off
    auto_https off
}}
{address} {{
    bind 127.0.0.1
    tls cert.pem key.pem
    reverse_proxy 127.0.0.1:{port}
}}"""
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 "
    "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
)


@pytest.fixture
def service(tmp_path, postgres_url):
    with Service(tmp_path, token=TOKEN, db=postgres_url) as started:
        yield started


@pytest.fixture
def address(service, tmp_path, unavailable):
    caddy = shutil.which("caddy") or unavailable("no caddy on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"https://127.0.0.1:{free.getsockname()[1]}"
    subprocess.run(CERTIFICATE.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "Caddyfile").write_text(CADDYFILE.format(address=address, port=service.port))

    def answers():
        assert proxy.poll() is None
        try:
            return httpx.get(f"{address}/healthz", verify=False, trust_env=False).is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([caddy, "run"], cwd=tmp_path, env={"HOME": str(tmp_path)}) as proxy:
        try:
            eventually(answers)
            yield address
        finally:
            proxy.kill()


def test_from_an_invitation_to_a_revocation(browser, service, address):
    def device(**options):
        return browser.new_context(ignore_https_errors=True, **options).new_page()

    def session(page):
        (cookie,) = (c for c in page.context.cookies() if c["name"] == "handrail_session")
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
        return cookie

    desk = device()
    desk.goto(f"{address}/desk")
    desk.get_by_label("Token").fill(TOKEN)
    desk.get_by_role("button", name="Sign in").click()
    desk.get_by_label("Name or id").fill("ana")
    desk.get_by_role("button", name="Make a link").click()
    link = desk.locator("input[readonly]").input_value()
    assert link.startswith(f"{address}/invite/")
    session(desk)

    phone = device(viewport=PHONE, timezone_id=NOON_ZONE, service_workers="block")
    phone.goto(link)
    phone.get_by_role("button", name="Open my page").click()
    phone.get_by_label("Read", exact=True).check()
    first = session(phone)
    phone.context.add_cookies([{**first, "expires": first["expires"] - 399 * 86400}])
    phone.get_by_role("button", name="Start").click()
    phone.get_by_role("button", name="Read").click()
    expect(phone.get_by_role("button", name="Read")).to_have_attribute("aria-pressed", "true")
    assert session(phone)["expires"] >= first["expires"]  # so day 400 is like any other

    phone.get_by_role("link", name="Settings").click()
    phone.wait_for_load_state()
    diary = {"name": "d.csv", "mimeType": "text/csv", "buffer": DAYLIO.encode()}
    phone.locator("[type=file]").set_input_files(diary)
    phone.get_by_role("button", name="Bring it in").click()
    phone.get_by_role("link", name="See my history").click()
    phone.wait_for_load_state()
    phone.get_by_label("Search what I wrote").fill("fine")
    phone.get_by_role("button", name="Search").click()
    phone.get_by_role("link", name="5 March 2024").click()
    phone.wait_for_load_state()
    phone.get_by_text("Change these words").click()
    phone.locator(".lived textarea").fill("A very fine day")
    phone.locator(".lived .primary").click()
    expect(phone.locator(".lived .words")).to_have_text("A very fine day")
    assert [each["mood"] for each in sent(service, "ana", "check_in")] == [10, 10]
    assert phone.request.get(f"{address}/desk").status == 403

    phone.get_by_role("button", name="I need help now").click()
    phone.wait_for_url("**/help*")
    desk.goto(f"{address}/desk/subject?name=ana")
    expect(desk.locator("main")).to_contain_text(re.compile("asked for help", re.IGNORECASE))
    desk.get_by_text("Revoke access").click()
    desk.get_by_role("button", name="Revoke now").click()
    expect(desk.locator("main")).to_contain_text("Not signed in anywhere")
    assert phone.goto(f"{address}/me").status == 401
    assert phone.goto(link).status == 410
