"""Sends a message's text to one of the services that Apprise knows."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from apprise import Apprise, AppriseAsset, NotifyFormat
from apprise.logger import quiet_logs

from handrail.delivery.attempt import Refusal
from handrail.handlers.model.effects import Effect, Message


def service_at(url: str) -> Apprise | None:
    # With a service_timeout, every destination would queue for Apprise's few shared threads.
    asset = AppriseAsset(async_mode=False, interpret_emojis=False, service_timeout=0)
    services = Apprise(asset=asset)
    with quiet_logs():  # Apprise logs URLs and bodies
        if not services.add(url) or len(services) != 1:
            return None
    services[0].redirects = False
    return services


class NotificationSender:
    def __init__(self, url: str, title: str) -> None:
        service = service_at(url)
        assert service is not None, "checked when the destination was loaded"
        self._service = service
        self._title = title

    async def send(self, effect: Effect) -> Refusal | None:
        assert isinstance(effect, Message)
        # A thread of its own, so that a service that hangs keeps no other waiting.
        thread = ThreadPoolExecutor(1, "handrail-notify")
        try:
            sent = await asyncio.wrap_future(thread.submit(self._notify, effect.text))
        finally:
            thread.shutdown(wait=False)
        return None if sent else Refusal("the service refused it, or could not be reached")

    def _notify(self, text: str) -> bool:
        with quiet_logs():
            # Declared as text, it is escaped for a service that takes HTML or Markdown.
            return bool(self._service.notify(text, self._title, body_format=NotifyFormat.TEXT))

    async def close(self) -> None:
        """Apprise keeps no connection."""
