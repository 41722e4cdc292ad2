"""Reading pages without a browser."""

import html
import re
from datetime import UTC, datetime

AS_A_BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
# Where it is about noon as the tests begin, so that no day ends and no night falls during one.
NOON_ZONE = f"Etc/GMT{datetime.now(UTC).hour - 12:+}"


def words(response):
    return " ".join(
        html.unescape(re.sub(r"(?s)<script.*?</script>|<[^>]*>", " ", response.text)).split()
    )


def names(response):
    """Those that the desk lists, in order."""
    return [html.unescape(each) for each in re.findall(r"<h3><a [^>]*><bdi>(.*?)</", response.text)]


def invitation(service, subject):
    page = service.http.post("/desk/invite", data={"name": subject})
    return re.search(r"/invite/[\w-]+", page.text)[0]


def session_of(service, subject):
    """The headers of a person who has accepted an invitation."""
    with service.client() as browser:
        browser.post(invitation(service, subject))
        return cookie_of(browser)


def cookie_of(browser):
    return {"Cookie": f"handrail_session={browser.cookies['handrail_session']}"}
