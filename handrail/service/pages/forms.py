"""Forms that count once, and that know what they were drawn from. `forms.js` is the other half.

    {% include "forms.html" %}    in the head
    <main data-owner="..." data-current="30">
    <form method="post" action="/me/plan">{{ stamp(revision_of(plan)) }} ...

    require_current(form, revision_of(plan), "Somebody has changed this. It now says ...")
    await engine.send({..., "id": id_of(form)})
    return see_other("/me/keepsakes?said=saved")

`data-owner` says whose drafts these are, and `data-current` how many seconds apart the page is
fetched again. A draft belongs to the form's `id`, or else to its action. The message of a `Refusal`
is shown beside the form, and a page is shown in place whatever its status. Either way, the draft
stays until a post succeeds. A form with `data-plain` is left to the browser.
"""

import hashlib
import secrets
from typing import Any

from markupsafe import Markup
from starlette.datastructures import ImmutableMultiDict

from handrail.fsm.status import Step
from handrail.service.refusals import Refusal

Fields = ImmutableMultiDict[str, str]

_MAY_DIFFER_ON_A_RETRY = ("revision", "at", "owner")


def stamp(revision: object = "") -> Markup:
    field = Markup('<input type="hidden" name="{}" value="{}">')
    return field.format("form", secrets.token_hex(16)) + field.format("revision", revision)


def revision_of(*shown: object) -> str:
    return hashlib.sha256(ascii(shown).encode()).hexdigest()[:24]


def id_of(form: Fields) -> str:
    """A signal's id: the same for the same form with the same entries.

    The form's own id is never stored, so this confirms no guess at words that were deleted.
    """
    entries = sorted(each for each in form.multi_items() if each[0] not in _MAY_DIFFER_ON_A_RETRY)
    return revision_of(form.get("form") or secrets.token_hex(16), entries)


def is_current(form: Fields, revision: object) -> bool:
    return form.get("revision", "") in ("", str(revision))


def require_current(form: Fields, revision: object, message: str) -> None:
    """The page is then drawn anew around the draft, so that sending it again goes through."""
    if not is_current(form, revision):
        raise Refusal(409, "stale", message)


def was_refused(step: Step[Any, Any] | None) -> bool:
    return bool(step and any(e.kind == "answer" and not e.allowed for e in step.effects))
