"""Posts an effect, signed as https://www.standardwebhooks.com specifies."""

import asyncio
import base64
import ssl
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache

import httpx
import standardwebhooks

from handrail.delivery.route import Refusal, retry_after
from handrail.fsm.effects import BaseEffect

_MOST_REPLY_BYTES = 65_536
_OVERLOADED = (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.BAD_GATEWAY, httpx.codes.GATEWAY_TIMEOUT)
_REST_SECONDS = 5.0  # for a server that is overloaded, and does not say for how long
_trusted = cache(httpx.create_ssl_context)


def is_address(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
        host, port = parsed.host, parsed.port
    except (httpx.InvalidURL, ValueError):
        return False
    in_range = port is None or 0 < port < 65_536
    return parsed.scheme in ("http", "https") and bool(host) and in_range and " " not in url


class WebhookSender:
    def __init__(self, address: str, secrets: Iterable[str], timeout: float) -> None:
        url = httpx.URL(address)
        self._headers = {"content-type": "application/json", "user-agent": "handrail"}
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {login}"
        self._url = url.copy_with(userinfo=b"")
        self._timeout = timeout
        self._signers = [standardwebhooks.Webhook(secret) for secret in secrets]
        # A bare transport follows no redirect, and unlike httpx's client it does not log the URL.
        # Each has one connection, since a pool would poll all of its own at every request.
        self._idle: list[httpx.AsyncHTTPTransport] = []

    async def send(self, effect: BaseEffect) -> Refusal | None:
        transport = self._idle.pop() if self._idle else httpx.AsyncHTTPTransport(verify=_trusted())
        response = None
        try:
            async with asyncio.timeout(self._timeout):
                response = await transport.handle_async_request(self._request(effect))
                await _skip_body(response)
        except (TimeoutError, httpx.HTTPError, OSError) as error:
            if response is None:
                return Refusal(self._cause(error))
        finally:
            self._idle.append(transport)
            if response is not None:
                await response.aclose()
        if response.is_success:
            return None
        status = response.status_code
        note = " (redirects are not followed)" if response.is_redirect else ""
        wait = retry_after(response.headers.get("retry-after", ""))
        if wait <= 0 and status in _OVERLOADED:
            wait = _REST_SECONDS
        return Refusal(f"HTTP {status}{note}", final=status == httpx.codes.GONE, wait=wait)

    def _request(self, effect: BaseEffect) -> httpx.Request:
        at = effect.at.isoformat().replace("+00:00", "Z")
        body = f'{{"type":"{effect.kind}","timestamp":"{at}","data":{effect.model_dump_json()}}}'
        now = datetime.now(UTC)  # the real time, which the receiver checks against its own
        headers = {
            **self._headers,
            "webhook-id": effect.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(s.sign(effect.id, now, body) for s in self._signers),
        }
        return httpx.Request("POST", self._url, headers=headers, content=body.encode())

    def _cause(self, error: BaseException) -> str:
        if isinstance(error, TimeoutError):
            return f"no answer in {self._timeout:g} s"
        inner: BaseException | None = error
        while inner is not None and not isinstance(inner, ssl.SSLCertVerificationError):
            inner = inner.__cause__ or inner.__context__
        if inner is not None:
            return "the TLS certificate is not trusted"
        if isinstance(error, httpx.ConnectError):
            return "could not connect"
        return f"the connection broke ({type(error).__name__})"

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()


async def _skip_body(response: httpx.Response) -> None:
    """A connection can be used again only once its reply has been read."""
    size = 0
    async for chunk in response.aiter_raw():
        if (size := size + len(chunk)) > _MOST_REPLY_BYTES:
            return
