"""The operator's file of destinations. No error here repeats a URL or a secret."""

import base64
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import permutations
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
)

from handrail.delivery.route import Refusal
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.fields import Name, Positive, cause_of
from handrail.fsm.files import read_toml
from handrail.fsm.parts import several
from handrail.persistence.store import Transaction
from handrail.runtime.kind import Kind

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


def _kind(kind: str, info: ValidationInfo) -> str:
    if kind not in (known := info.context or ()):
        raise ValueError(f"unknown kind {brief(kind)}; {nearest(kind, known)}")
    return kind


Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]
_OneOrMore = (Field(min_length=1), BeforeValidator(several))


class Sender(Protocol):
    async def send(self, effect: Any) -> Refusal | None: ...
    async def close(self) -> None: ...


class Destination(BaseModel, ABC):
    """One table of the file. A program's `Kind` may name further sorts of it."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    libraries: ClassVar[tuple[str, ...]]

    name: str
    give_up_after_hours: Positive = 24

    @abstractmethod
    def wants(self, effect: Any) -> bool: ...

    @abstractmethod
    def sender(self) -> Sender: ...

    def as_sent(self, tx: Transaction, effect: Any, now: float) -> Any:
        """None if it is no longer needed."""
        return effect

    def clash_with(self, other: "Destination") -> str | None:
        return None


class Webhook(Destination):
    libraries = ("httpx", "standardwebhooks")

    url: Annotated[Secret, AfterValidator(_webhook_url)]
    # With several, each signs, so that a receiver can change over without a gap.
    secret: Annotated[list[Annotated[Secret, AfterValidator(_signing_secret)]], *_OneOrMore]
    kinds: Annotated[frozenset[Annotated[str, AfterValidator(_kind)]], *_OneOrMore] | None = None
    subjects: Annotated[frozenset[Name], *_OneOrMore] | None = None
    timeout_seconds: Annotated[Positive, Field(le=300)] = 15

    def wants(self, effect: Any) -> bool:
        return (self.kinds is None or effect.kind in self.kinds) and (
            self.subjects is None or effect.subject in self.subjects
        )

    def sender(self) -> Sender:
        from handrail.delivery.webhook import WebhookSender

        secrets = [secret.get_secret_value() for secret in self.secret]
        return WebhookSender(self.url.get_secret_value(), secrets, self.timeout_seconds)


SECTIONS: Mapping[str, type[Destination]] = {"webhooks": Webhook}


def load_destinations(path: str | os.PathLike[str], kind: Kind) -> list[Destination]:
    """Reads a TOML file of tables such as `[webhooks.NAME]`."""
    sections: Mapping[str, type[Destination]] = resolve_name(kind.destinations)
    found: dict[str, Destination] = {}
    for section, tables in read_toml(Path(path)).items():
        if (model := sections.get(section)) is None:
            hint = nearest(section, sections)
            raise InputError(f"{path}: unknown section {brief(section)}; {hint}")
        if not all(map(find_spec, model.libraries)):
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
            found[name] = _destination(model, name, table, f"{path}: {section}.{name}", kind)
    if not found:
        raise InputError(f"{path}: has no {' or '.join(f'[{each}.NAME]' for each in sections)}")
    for one, other in permutations(found.values(), 2):
        if clash := one.clash_with(other):
            raise InputError(f"{path}: {clash}")
    return list(found.values())


def _destination(
    model: type[Destination], name: str, table: Mapping[str, Any], place: str, kind: Kind
) -> Destination:
    keys = model.model_fields.keys() - {"name"}
    for key in sorted(table.keys() - keys):
        raise InputError(f"{place}: unknown key {brief(key)}; {nearest(key, keys)}")
    try:
        return model.model_validate({"name": name, **table}, context=kind.archive.effect_kinds)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(f"{place}.{error['loc'][0]}: {cause_of(error)}") from None
