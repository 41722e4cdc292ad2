"""Sends a text, whole, to one of the services that Apprise knows."""

from collections.abc import Callable

from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode
from apprise.logger import quiet_logs

from handrail.delivery.calling import call
from handrail.delivery.route import Refusal
from handrail.handlers.model.effects import Effect


def service_at(url: str) -> Apprise | None:
    # With a service_timeout, every destination would queue for Apprise's few shared threads.
    asset = AppriseAsset(async_mode=False, interpret_emojis=False, service_timeout=0)
    services = Apprise(asset=asset)
    with quiet_logs():  # Apprise logs URLs and bodies
        if not services.add(url) or len(services) != 1:
            return None
    services[0].redirects = False
    # Whatever the URL asks for, since the part that would be cut off may be a help line.
    services[0].overflow_mode = OverflowMode.SPLIT
    return services


def _within(text: str, most_lines: int) -> str:
    """Apprise drops the lines that are over a service's limit, even when told to split."""
    lines = text.split("\n")
    if len(lines) <= most_lines:
        return text
    lines = [line for line in lines if line.strip()]
    kept = max(most_lines - 1, 0)
    return "\n".join([*lines[:kept], " ".join(lines[kept:])])


class NotificationSender:
    def __init__(self, url: str, title: str, text_of: Callable[[Effect], str]) -> None:
        service = service_at(url)
        assert service is not None, "checked when the destination was loaded"
        self._service = service
        self._title = " ".join(title.split())
        self._text_of = text_of

    async def send(self, effect: Effect) -> Refusal | None:
        refusal: Refusal | None = await call(self._notify, self._text_of(effect))
        return refusal

    def _notify(self, text: str) -> Refusal | None:
        service = self._service[0]
        if limit := service.body_max_line_count:
            title_takes_a_line = bool(self._title) and service.title_maxlen <= 0
            text = _within(text, limit - title_takes_a_line)
        with quiet_logs():
            # Declared as text, it is escaped for a service that takes HTML or Markdown.
            sent = self._service.notify(text, self._title, body_format=NotifyFormat.TEXT)
        return None if sent else Refusal("the service refused it, or could not be reached")

    async def close(self) -> None:
        """Apprise keeps no connection."""
