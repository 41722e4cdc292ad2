"""Delivery from the outbox to webhooks and phones. docs/service/delivery.md describes it."""

from handrail.delivery.backlog import Undelivered, delivery_counts, destinations_held, undelivered
from handrail.delivery.destinations import Destination, load_destinations
from handrail.delivery.dispatcher import Dispatcher

__all__ = [
    "Destination",
    "Dispatcher",
    "Undelivered",
    "delivery_counts",
    "destinations_held",
    "load_destinations",
    "undelivered",
]
