"""Who is asking: the operator, or the holder of a token for one subject."""

import hashlib
import hmac
import ipaddress
import math
import re
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jwt

from handrail.fsm.errors import InputError
from handrail.fsm.protocol import HARMLESS_STEP_BACK
from handrail.persistence.access import find_pass
from handrail.runtime.runtime import Runtime
from handrail.service.refusals import Refusal

Headers = dict[bytes, bytes]

_HOST = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([a-z0-9.-]+))(?::[0-9]+)?")


class Caller(NamedTuple):
    subject: str | None = None  # None: the operator
    expires_at: float = math.inf
    signals: frozenset[str] | None = None  # if its token lists them, all that it may send
    grant: str | None = None  # that its token rests on

    def require(self, subject: object) -> None:
        """Decided by the name alone, so that it tells nothing of who exists."""
        if self.subject is not None and subject != self.subject:
            raise Refusal(403, "forbidden", "subject: this token is for another", "subject")

    def require_operator(self) -> None:
        if self.subject is not None:
            raise Refusal(403, "forbidden", "a subject's token cannot use this route")

    async def is_revoked(self, runtime: Runtime) -> bool:
        """Asked of the database each time, since any process may revoke or erase."""
        if (grant := self.grant) is None:
            return False
        return not await runtime.read(lambda tx: find_pass(tx, grant, time.time()))

    def narrow(self, subject: str | None) -> str | None:
        """The subject that a listing is limited to, if any."""
        if subject is None:
            return self.subject
        self.require(subject)
        return subject


OPERATOR = Caller()


class Keys:
    """Each worker that has the operator's token can check the others."""

    def __init__(self, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise InputError("HANDRAIL_TOKEN must be printable ASCII, as it travels in a header")
        secret = token.encode()
        self._digest = hashlib.sha256(secret).digest()
        # A signed token lets its holder test guesses at the operator's; scrypt makes each slow.
        self._key = hashlib.scrypt(secret, salt=b"handrail tokens", n=2**14, r=8, p=1)
        self.session_key = hmac.digest(self._key, b"sessions", "sha256")

    def sign(self, holder: Caller) -> str:
        signals = None if holder.signals is None else sorted(holder.signals)
        claims = {"sub": holder.subject, "iat": time.time(), "exp": holder.expires_at}
        return jwt.encode(claims | {"grant": holder.grant, "signals": signals}, self._key, "HS256")

    def _verify(self, token: bytes) -> Caller | None:
        try:
            claims = jwt.decode(
                token, self._key, ["HS256"], {"verify_iat": False, "require": ["grant"]}
            )
        except jwt.InvalidTokenError:
            return None
        if claims["iat"] > time.time() + HARMLESS_STEP_BACK:
            return None  # made while a clock ran ahead, so it would last too long
        signals = None if claims["signals"] is None else frozenset(claims["signals"])
        return Caller(claims["sub"], claims["exp"], signals, claims["grant"])

    def holder_of(self, token: bytes) -> Caller | None:
        # Digests are compared, so that not even the length shows in the time taken.
        if hmac.compare_digest(hashlib.sha256(token).digest(), self._digest):
            return OPERATOR
        return self._verify(token)


@lru_cache(64)
def is_loopback(host: str) -> bool:
    """By the name alone: whatever DNS says of a name now, it may say something else later."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_same_origin(headers: Headers) -> None:
    """Browsers say where a request comes from. Other clients say nothing, and pass."""
    if (site := headers.get(b"sec-fetch-site")) is not None:
        foreign = site not in (b"same-origin", b"none")
    else:
        origin = headers.get(b"origin")
        foreign = origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
    if foreign:
        raise Refusal(403, "other_origin", "a page on another origin cannot use this service")


class LocalOnly:
    """The rules with no token: any program on this machine, and no web page but the service's."""

    def __init__(self) -> None:
        self._good_host: bytes | None = None

    def check(self, method: str, headers: Headers, client: Sequence[Any] | None) -> None:
        if not client or not is_loopback(client[0]):  # a host's app may listen anywhere
            raise Refusal(403, "other_host", "with no token, only this computer is answered")
        host = headers.get(b"host", b"")
        if host != self._good_host:
            # A page can point its own name at 127.0.0.1, but that name is then in Host.
            parts = _HOST.fullmatch(host.lower())
            if not parts or not is_loopback((parts[1] or parts[2]).decode()):
                cause = "with no token, Host must be localhost or a loopback address"
                raise Refusal(403, "other_host", cause)
            self._good_host = host
        if b"x-forwarded-for" in headers or b"forwarded" in headers:
            raise Refusal(403, "other_host", "behind a proxy, the service needs HANDRAIL_TOKEN")
        # Following a link shows the page to the person, not to the site that had the link.
        if not (headers.get(b"sec-fetch-dest") == b"document" and method == "GET"):
            require_same_origin(headers)
