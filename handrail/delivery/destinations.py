"""The operator's file of destinations. No error here repeats a URL or a secret."""

import base64
import os
import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StrictBool,
    ValidationError,
)

from handrail.delivery import paging
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.fields import Label, Name, Positive, cause_of
from handrail.fsm.files import read_toml
from handrail.handlers.model.effects import EFFECT_KINDS, Effect, Message

_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SECRET_BYTES = range(24, 65)  # as Standard Webhooks asks


def _from_environment(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    name = value.get("env") if isinstance(value, dict) and len(value) == 1 else None
    if not isinstance(name, str) or not _VARIABLE.fullmatch(name) or name.startswith("whsec_"):
        raise ValueError('expected text, or { env = "NAME" } to take it from the environment')
    if not (found := os.environ.get(name, "").strip()):
        raise ValueError(f"the environment variable {name} is not set")
    return found


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _signing_secret(secret: SecretStr) -> SecretStr:
    encoded = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) not in _SECRET_BYTES:
        raise ValueError(
            'expected whsec_ and 24 to 64 bytes in base64: echo "whsec_$(openssl rand -base64 32)"'
        )
    return secret


def _webhook_url(url: SecretStr) -> SecretStr:
    from handrail.delivery.webhook import is_address

    if not is_address(url.get_secret_value()):
        raise ValueError("expected an https:// or http:// URL")
    return url


def _apprise_url(url: SecretStr) -> SecretStr:
    from handrail.delivery.notification import service_at

    if service_at(url.get_secret_value()) is None:
        raise ValueError("expected one URL that Apprise can send to, such as ntfys://host/topic")
    return url


def _kind(kind: str) -> str:
    if kind not in EFFECT_KINDS:
        raise ValueError(f"unknown kind {brief(kind)}; {nearest(kind, EFFECT_KINDS)}")
    return kind


_Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]
_OneOrMore = (Field(min_length=1), BeforeValidator(_listed))


class _Destination(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    name: str
    give_up_after_hours: Positive = 24


class Webhook(_Destination):
    url: Annotated[_Secret, AfterValidator(_webhook_url)]
    # With several, each signs, so that a receiver can change over without a gap.
    secret: Annotated[list[Annotated[_Secret, AfterValidator(_signing_secret)]], *_OneOrMore]
    kinds: Annotated[frozenset[Annotated[str, AfterValidator(_kind)]], *_OneOrMore] | None = None
    subjects: Annotated[frozenset[Name], *_OneOrMore] | None = None
    timeout_seconds: Annotated[Positive, Field(le=300)] = 15

    def wants(self, effect: Effect) -> bool:
        return (self.kinds is None or effect.kind in self.kinds) and (
            self.subjects is None or effect.subject in self.subjects
        )


class _Phone(_Destination):
    url: Annotated[_Secret, AfterValidator(_apprise_url)]
    title: Label = ""


class Notification(_Phone):
    """A person's own phone."""

    subject: Name

    def wants(self, effect: Effect) -> bool:
        return (
            effect.subject == self.subject
            and effect.kind == "message"
            and effect.channel == "notification"
        )

    def text_of(self, effect: Effect) -> str:
        assert isinstance(effect, Message)
        return effect.text


class Pager(_Phone):
    """The operator's phone, for everybody's urgent flags."""

    show_subject: StrictBool = False

    def wants(self, effect: Effect) -> bool:
        return paging.is_urgent(effect)

    def text_of(self, effect: Effect) -> str:
        return paging.text_of(effect, named=self.show_subject)


Destination = Webhook | Notification | Pager

_SECTIONS: dict[str, tuple[type[Destination], tuple[str, ...]]] = {
    "webhooks": (Webhook, ("httpx", "standardwebhooks")),
    "notifications": (Notification, ("apprise",)),
    "flags": (Pager, ("apprise",)),
}


def load_destinations(path: str | os.PathLike[str]) -> list[Destination]:
    """Reads a TOML file of `[webhooks.NAME]`, `[notifications.NAME]` and `[flags.NAME]` tables."""
    found: dict[str, Destination] = {}
    for section, tables in read_toml(Path(path)).items():
        if section not in _SECTIONS:
            raise InputError(
                f"{path}: unknown section {brief(section)}; {nearest(section, _SECTIONS)}"
            )
        model, libraries = _SECTIONS[section]
        if not all(map(find_spec, libraries)):
            raise InputError('delivery needs an extra: pip install ".[delivery]"')
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            raise InputError(f"{path}: give each destination a name, as in [{section}.NAME]")
        for name, table in tables.items():
            if not _NAME.fullmatch(name):
                raise InputError(
                    f"{path}: {section}: a name is 1 to 64 letters, digits, dots, dashes or "
                    "underscores"
                )
            if name in found:
                raise InputError(f"{path}: two destinations are named {name}")
            found[name] = _destination(model, name, table, f"{path}: {section}.{name}")
    if not found:
        raise InputError(f"{path}: has no [webhooks.NAME], [notifications.NAME] or [flags.NAME]")
    own = {each.url: name for name, each in found.items() if isinstance(each, Notification)}
    for name, each in found.items():
        if isinstance(each, Pager) and each.url in own:
            raise InputError(
                f"{path}: flags.{name} has the url of notifications.{own[each.url]}; "
                "flags must not go to a person's own phone"
            )
    return list(found.values())


def _destination(
    model: type[Destination], name: str, table: Mapping[str, Any], place: str
) -> Destination:
    keys = model.model_fields.keys() - {"name"}
    for key in sorted(table.keys() - keys):
        raise InputError(f"{place}: unknown key {brief(key)}; {nearest(key, keys)}")
    try:
        return model(name=name, **table)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(f"{place}.{error['loc'][0]}: {cause_of(error)}") from None
