import json
import re
import time
from typing import Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.terminal import warn
from handrail.engine import runtime_of
from handrail.fsm.calendar import DAY, iso_time, utc
from handrail.fsm.errors import InputError, brief
from handrail.fsm.fields import check_name
from handrail.fsm.plurals import counted
from handrail.handlers.controller import Controller
from handrail.persistence.subjects import origin_of
from handrail.printable import printable
from handrail.service import passes as access

PANEL = "Service"
_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+(/[\w.~%-]+)*")  # with the prefix of a mount


def command(
    subject: Annotated[str, Argument(metavar="SUBJECT", help="Who the link is for.")],
    db: o.Db = o.DEFAULT_DB,
    url: Annotated[
        str,
        Option("--url", envvar="HANDRAIL_URL", metavar="URL", help="Where they reach the service."),
    ] = "http://127.0.0.1:8000",
    days: Annotated[
        int, Option(min=1, max=30, metavar="N", help="How long the link can wait to be used.")
    ] = access.INVITATION_DAYS,
    revoke: Annotated[
        bool, Option("--revoke", help="Instead, end all of their sessions, links and tokens.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Make a link that signs a person in to their own page, once; or revoke their access.

    Example: handrail invite ana --db coach.db --url https://coach.example.org
    """
    check_name("subject", subject)
    if not _ADDRESS.fullmatch(url := url.rstrip("/")):
        raise InputError(
            f"--url: {brief(url)} must be the service's address, like https://coach.example.org"
        )

    async def work(controller: Controller) -> tuple[bool, str | None]:
        runtime = runtime_of(controller)
        is_known = await runtime.read(lambda tx: origin_of(tx, subject)) is not None
        if revoke:
            await runtime.write(lambda tx: access.revoke(tx, subject))
            return is_known, None
        return is_known, await runtime.write(lambda tx: access.invite(tx, subject, days))

    is_known, path = o.existing(db).look(work)
    if not is_known:
        warn(printable(f"Nobody named {brief(subject)} has started yet."))
    if path is None:
        ended = printable(f"Every session, link and token of {brief(subject)} has ended.")
        print(json.dumps({"revoked": subject}) if as_json else ended)
    elif as_json:
        until = iso_time(utc(time.time() + days * DAY), "seconds")
        print(json.dumps({"subject": subject, "url": url + path, "expires_at": until}))
    else:
        print(url + path)
        warn(
            f"It works once, within {counted(days, 'day')}. Whoever opens it can read "
            "this person's words, so send it privately."
        )
