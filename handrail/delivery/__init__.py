"""Everything that is done at least once: jobs, sends, handlers of events, and destinations.

Each is a `Route`, whose rows in the `deliveries` table a `Worker` claims, attempts and settles.
See docs/engine/work.md and docs/service/delivery.md.
"""

from handrail.delivery.backlog import Undelivered, undelivered
from handrail.persistence.deliveries import delivery_counts

__all__ = ["Undelivered", "delivery_counts", "undelivered"]
