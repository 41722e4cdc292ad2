"""The page in a host's own app, under a prefix, on a clock that a test can move."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
from fastapi import FastAPI

from handrail import Controller
from handrail.service import create_app
from handrail.service.passes import invite, invited, revoke
from tests.pages.hosting import OnAThread
from tests.service.running import TOKEN


class Host(OnAThread):
    def __init__(self, db, machines=()):
        self._ahead = datetime(2025, 3, 5, 9, tzinfo=UTC).timestamp() - time.time()
        coach, app = Controller(db, machines=machines, clock=self.now, run_timers=False), FastAPI()
        self._service = create_app(coach, token=TOKEN)
        app.mount("/coach", self._service)
        super().__init__(coach, app)
        self.url += "/coach"

    def now(self):
        return time.time() + self._ahead

    def wait(self, **span):
        self._ahead += timedelta(**span).total_seconds()

    def next_morning(self):
        """09:00 in UTC."""
        self.wait(seconds=86400 - (self.now() - 9 * 3600) % 86400)

    def date(self, days=0):
        return datetime.fromtimestamp(self.now(), UTC).date() + timedelta(days)

    def send(self, subject, kind, **fields):
        return self.run(self.coach.send({"subject": subject, "type": kind, **fields}))

    def today(self, subject):
        return self.run(self.coach.today(subject))

    def sent(self, subject, *kinds):
        if subject not in self.run(self.coach.subjects()):
            return []
        return [each for each in self.run(self.coach.export(subject)) if each["type"] in kinds]

    def revoke(self, subject):
        self.run(self._service.worker.runtime.write(lambda tx: revoke(tx, subject)))

    def invite(self, subject):
        return self.run(self._service.worker.runtime.write(lambda tx: invite(tx, subject)))

    def is_invited(self, path):
        code = path.rpartition("/")[2]
        return self.run(self._service.worker.runtime.read(lambda tx: invited(tx, code)))

    def client(self, subject):
        """Signed in, as a browser with no scripts."""
        options = {"timeout": 60, "trust_env": False, "verify": False}
        http = httpx.Client(base_url=self.url, headers={"Accept": "text/html"}, **options)
        if subject:
            http.post(self.invite(subject))
        else:
            http.post("/sign-in", data={"token": TOKEN})
        http.follow_redirects = True
        return http

    def sign_in(self, context, subject):
        """With no subject, as the operator."""
        with closing(self.client(subject)) as http:
            cookie = {"name": "handrail_session", "value": http.cookies["handrail_session"]}
        context.add_cookies([{**cookie, "domain": "127.0.0.1", "path": "/coach"}])


def settle_in(host, subject, **settings):
    """Somebody with a habit of each kind, whose tablets of 08:00 are still to be taken."""
    began = {"at": f"{host.date(-3)}T07:00Z"}
    host.send(
        subject,
        "settings",
        **{"timezone": "UTC", "country": "GB", "weekend_days": [], **settings},
        **began,
    )
    for habit, terms in {
        "walk": {"title": "Walk"},
        "pills": {"title": "Tablets", "essential": True, "remind_at": ["08:00", "20:00"]},
        "read": {"title": "Read", "at_least": 10, "unit": "pages"},
        "smoke": {"title": "Cigarettes", "at_most": 5},
    }.items():
        host.send(subject, "habit_set", habit=habit, **terms, **began)
