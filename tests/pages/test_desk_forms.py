"""The desk, with colleagues at work. `tests/handlers/me/test_forms.py` goes over every form."""

import re
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

from tests.pages.browsing import PHONE, check_access
from tests.pages.visiting import invitation
from tests.service.running import TOKEN, path_of

WORDS, RISK = "Spoke by phone.", {"type": "journal", "text": "I want to kill myself"}


class Case(NamedTuple):
    button: str
    typed: dict  # by label
    done: str  # what the page then says
    signal: str = ""  # that it stores
    colleague: str = ""  # what Kim has done to the flag beforehand
    on_first_page: bool = False


FORMS = {
    "take": Case("Take", {"Your name": "Sam"}, "You have taken the flag", "flag_taken"),
    "take_over": Case("Take over", {"Your name": "Sam"}, "You have taken", "flag_taken", "taken"),
    "close": Case("Close flag", {"What came of it?": WORDS, "Closed by": "Sam"}, "The flag is closed", "flag_closed"),
    "note": Case("Add as a note", {"Your note": WORDS, "Noted by": "Sam"}, "Your note is added", "flag_noted", "closed"),
    "signal": Case("Send approved", {"by": "Sam"}, "The signal was sent", "approved"),
    "link": Case("Make a sign-in link", {}, "A link for"),
    "revoke": Case("Revoke now", {}, "have all ended"),
    "invite": Case("Make a link", {"Name or id": "{name}"}, "A link for", on_first_page=True),
    "new_link": Case("New link for {name}", {}, "A link for", on_first_page=True),
    "withdraw": Case("Revoke {name}", {}, "have all ended", on_first_page=True),
}  # fmt: skip


class Operator:
    def __init__(self, desk, page, name):
        self.desk, self.page, self.name = desk, page, name

    def sign_in(self):
        self.page.get_by_label("Token").fill(TOKEN)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("searchbox")).to_be_visible()

    def open(self, case):
        self.case, self.earlier_link = case, invitation(self.desk, self.name)
        path = "" if case.on_first_page else f"/subject?name={self.name}"
        if case.signal == "approved":
            self.desk.send(self.name, {"type": "tool_called", "cost": 60})
            path = f"/instance?name={self.name}"
        elif path:
            self.desk.send(self.name, RISK)
            if case.colleague:
                self.colleague(case.colleague)
        self.page.request.post(f"{self.desk.url}/sign-in", form={"token": TOKEN}, max_redirects=0)
        self.page.goto(f"{self.desk.url}/desk{path}")
        self.page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        for field, text in self.fields():
            field.fill(text)

    def colleague(self, did):
        (flag,) = self.flags()
        more = {"outcome": "No answer."} if did == "closed" else {}
        self.desk.send(
            self.name, {"type": f"flag_{did}", "flag": flag["flag"], "by": "Kim", **more}
        )

    def flags(self):
        return self.desk.http.get("/v1/flags", params={"subject": self.name}).json()

    @property
    def button(self):
        return self.page.get_by_role(
            "button", name=self.case.button.format(name=self.name), exact=True
        )

    def fields(self):
        form = self.page.locator("form").filter(has=self.button)
        return [
            (form.get_by_label(k), v.format(name=self.name)) for k, v in self.case.typed.items()
        ]

    def stored(self):
        """How often it was done. A new link and a revoking both end the earlier link."""
        if not self.case.signal:
            return int(self.desk.anonymous.get(self.earlier_link).status_code == 410)
        export = self.desk.http.get(path_of(self.name, "/export")).text
        return sum(self.case.signal in line and '"Sam"' in line for line in export.splitlines())

    def sees(self, words):
        expect(self.page.locator("main")).to_contain_text(words)

    def finds_it_undone(self):
        expect(self.page.locator("main")).not_to_contain_text(self.case.done)
        assert self.stored() == 0
        for field, text in self.fields():
            expect(field).to_have_value(text)

    def finds_it_done(self):
        self.sees(self.case.done)
        assert self.stored() == 1
        if "link for" in self.case.done:
            link = self.page.get_by_label("Invitation link").input_value()
            assert self.desk.anonymous.get(link).status_code == 200

    def refresh(self):
        self.page.evaluate("import('/files/forms.js').then(forms => forms.refresh())")


@pytest.fixture
def sam(desk, browser, request):
    name = re.sub(r"\W", "-", request.node.name)
    page = browser.new_page(viewport=PHONE)
    yield Operator(desk, page, name)
    page.close()
    desk.http.delete(path_of(name))


@pytest.mark.parametrize("form", ["close", "invite"])
def test_a_draft_outlives_signing_in_and_a_repeat_gets_the_same_answer(sam, form):
    page = sam.page
    sam.open(FORMS[form])
    page.context.set_offline(True)
    sam.button.click()
    expect(page.get_by_role("alert")).to_be_visible()
    sam.finds_it_undone()

    page.context.clear_cookies()
    page.context.set_offline(False)
    with page.expect_response(lambda answer: answer.request.method == "POST"):
        sam.button.click()
    sam.sees("signed out")
    sam.finds_it_undone()
    page.reload()
    sam.sign_in()
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    sam.finds_it_undone()

    with page.expect_request(lambda request: request.method == "POST") as sent:
        sam.button.dblclick()
    sam.finds_it_done()
    # As if the answer had been lost, and the same form were sent again.
    page.request.fetch(sent.value, headers={**sent.value.headers, "origin": sam.desk.url})
    sam.finds_it_done()
    page.reload()
    expect(page.locator("main")).not_to_contain_text(sam.case.done)


@pytest.mark.parametrize("form", ["link", "revoke", "invite", "new_link", "withdraw"])
def test_access_from_a_stale_tab_ends_the_link_that_a_colleague_has_made(sam, form):
    sam.open(FORMS[form])
    sam.earlier_link = invitation(sam.desk, sam.name)
    sam.button.click()
    sam.finds_it_done()


def test_a_flag_is_not_closed_over_what_is_new(sam):
    sam.open(FORMS["close"])
    sam.desk.send(sam.name, RISK)
    sam.refresh()  # which must not pass for having seen it
    sam.button.click()
    expect(sam.page.get_by_role("alert")).to_contain_text("raised again")
    sam.sees("2 times")
    sam.finds_it_undone()
    check_access(sam.page)
    sam.button.click()
    sam.finds_it_done()


@pytest.mark.parametrize("form", ["take", "take_over"])
def test_the_second_to_take_a_flag_is_told_who_has_it(sam, form):
    sam.open(FORMS[form])
    (flag,) = sam.flags()
    sam.desk.send(
        sam.name, {"type": "flag_taken", "flag": flag["flag"], "by": "Lee", "instead_of": "Kim"}
    )
    sam.button.click()
    expect(sam.page.get_by_role("alert")).to_contain_text("Lee took this flag")
    assert (sam.stored(), sam.flags()[0]["taken_by"]) == (0, "Lee")


@pytest.mark.parametrize("learns_by", ["pressing", "waiting"])
def test_an_outcome_becomes_a_note_if_a_colleague_was_first(sam, learns_by):
    sam.open(FORMS["close"])
    sam.colleague("closed")
    sam.button.click() if learns_by == "pressing" else sam.refresh()
    sam.sees("Closed by Kim")
    sam.case = FORMS["note"]
    sam.finds_it_undone()
    sam.desk.send(sam.name, RISK)  # a new flag, which the note must leave open
    sam.button.click()
    sam.finds_it_done()
    expect(sam.page.locator(".note")).to_contain_text(WORDS)
    assert len(sam.flags()) == 1


def test_an_approval_from_a_stale_tab_does_not_pass_a_later_request(sam):
    sam.open(FORMS["signal"])
    sam.desk.send(sam.name, {"type": "approved", "by": "Kim"})
    sam.desk.send(sam.name, {"type": "tool_called", "cost": 900})
    sam.button.click()
    sam.sees("It has moved on")
    sam.finds_it_undone()


def test_an_open_desk_shows_a_new_urgent_flag(sam):
    sam.page.clock.install()
    sam.open(FORMS["invite"]._replace(typed={"Name or id": "half a na"}))
    sam.desk.send(sam.name, RISK)
    sam.page.clock.fast_forward(16_000)
    expect(sam.page.locator("#flagged")).to_contain_text(sam.name)
    expect(sam.page.get_by_label("Name or id")).to_have_value("half a na")
    check_access(sam.page)


def test_an_open_page_stops_showing_someone_who_is_erased(sam):
    sam.page.clock.install()
    sam.open(FORMS["close"])
    sam.desk.http.delete(path_of(sam.name)).raise_for_status()
    sam.page.clock.fast_forward(16_000)
    expect(sam.button).to_have_count(0)
