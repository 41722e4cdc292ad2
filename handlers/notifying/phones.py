"""The `[notifications.NAME]` and `[flags.NAME]` tables of the operator's file of destinations."""

from abc import abstractmethod
from typing import Annotated, Any

from pydantic import AfterValidator, SecretStr, StrictBool

from handrail.delivery import destinations
from handrail.delivery.destinations import Destination, Secret, Sender
from handrail.fsm.fields import Label, Name
from handrail.handlers.model.effects import Effect, Message
from handrail.handlers.notifying import paging
from handrail.persistence.store import Transaction


def _apprise_url(url: SecretStr) -> SecretStr:
    from handrail.handlers.notifying.notification import service_at

    if service_at(url.get_secret_value()) is None:
        raise ValueError("expected one URL that Apprise can send to, such as ntfys://host/topic")
    return url


class _Phone(Destination):
    libraries = ("apprise",)

    url: Annotated[Secret, AfterValidator(_apprise_url)]
    title: Label = ""

    @abstractmethod
    def text_of(self, effect: Any) -> str: ...

    def sender(self) -> Sender:
        from handrail.handlers.notifying.notification import NotificationSender

        return NotificationSender(self.url.get_secret_value(), self.title, self.text_of)


def is_notification(effect: Effect) -> bool:
    return effect.kind == "message" and effect.channel == "notification"


class Notification(_Phone):
    """A person's own phone."""

    subject: Name

    def wants(self, effect: Effect) -> bool:
        return effect.subject == self.subject and is_notification(effect)

    def text_of(self, effect: Message) -> str:
        return effect.text


class Pager(_Phone):
    """The operator's phone, for everybody's urgent flags."""

    show_subject: StrictBool = False

    def wants(self, effect: Effect) -> bool:
        return paging.is_urgent(effect)

    def as_sent(self, tx: Transaction, effect: Effect, now: float) -> Effect | None:
        return paging.page_for(tx, effect, now)

    def text_of(self, effect: Effect) -> str:
        return paging.text_of(effect, named=self.show_subject)

    def clash_with(self, other: Destination) -> str | None:
        if not isinstance(other, Notification) or other.url != self.url:
            return None
        return (
            f"flags.{self.name} has the url of notifications.{other.name}; "
            "flags must not go to a person's own phone"
        )


SECTIONS = {**destinations.SECTIONS, "notifications": Notification, "flags": Pager}
