import traceback

import pytest

from handrail.delivery.destinations import load_destinations
from handrail.fsm.errors import InputError
from handrail.handlers.live.kind import COACH
from tests.delivery.steps import SECRET, webhook

PHONE = '[notifications.phone]\nurl = "json://HERE/hush"\nsubject = "me"\n'
URL = '"http://HERE/app"'


def test_secrets_come_from_the_environment(destinations, monkeypatch):
    monkeypatch.setenv("HOOK_KEY", SECRET + "\n")
    [hook] = destinations(webhook().replace('"SECRET"', '{ env = "HOOK_KEY" }'))
    assert [secret.get_secret_value() for secret in hook.secret] == [SECRET]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(destinations_file, encoding):
    path = destinations_file(webhook() + PHONE)
    clean = load_destinations(path, COACH)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert load_destinations(path, COACH) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no"),
        ("url = hush", "not valid TOML"),
        (webhook().replace("webhooks", "webhook"), "did you mean 'webhooks'"),
        (webhook().replace(".app", ""), "give each destination a name"),
        (webhook().replace("[webhooks.app]", "[[webhooks]]"), "give each destination a name"),
        (webhook().replace(".app", '."https://hush"'), "a name is 1 to 64"),
        (webhook("phone") + PHONE, "two destinations are named phone"),
        (webhook(more='subject = "me"'), "unknown key 'subject'; did you mean 'subjects'"),
        (webhook(kinds='["mesage"]'), r"app\.kinds: .*did you mean 'message'"),
        (webhook(more="subjects = []"), r"app\.subjects: .*at least 1"),
        (webhook(more="timeout_seconds = 0"), r"app\.timeout_seconds"),
        (webhook(more="timeout_seconds = 301"), r"app\.timeout_seconds"),
        (webhook().replace('secret = "SECRET"', ""), r"app\.secret: is required"),
        (webhook().replace("SECRET", "hush"), "24 to 64 bytes"),
        (webhook().replace("SECRET", "hush ☂" * 8), "24 to 64 bytes"),
        (webhook().replace('"SECRET"', '{ env = "NO_SUCH" }'), "NO_SUCH is not set"),
        (webhook().replace('"SECRET"', '{ env = "whsec_hush" }'), "expected text, or"),
        (webhook().replace(URL, '"ftp://HERE/hush"'), r"app\.url: expected an https"),
        (webhook().replace(URL, '"http://me:hush/"'), r"app\.url: expected an https"),
        (webhook().replace(URL, '"http:///hush"'), r"app\.url: expected an https"),
        (webhook().replace(URL, "7"), r"app\.url: expected text"),
        (PHONE.replace('subject = "me"', ""), r"phone\.subject: is required"),
        (PHONE.replace('"me"', '["p1", "p2"]'), r"phone\.subject: should be a valid string"),
        (PHONE.replace("json:", "nothing:"), "one URL that Apprise"),
        (PHONE.replace("/hush", "/hush, json://HERE/b"), "one URL that Apprise"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_and_no_secret(destinations, text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        destinations(text)
    assert "hush" not in "".join(traceback.format_exception(caught.value))
