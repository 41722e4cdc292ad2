"""What the coach adds to the HTTP service."""

from handrail.handlers.model.effects import Status
from handrail.handlers.model.signals import SIGNAL_TYPES, OperatorSignal
from handrail.handlers.pages import api, dashboard, desk, invitations, me
from handrail.handlers.pages.worker import CoachWorker
from handrail.handlers.review.explanation import Explanation
from handrail.handlers.storage.records import count_by_mode
from handrail.service.metrics import gauge_by
from handrail.service.site import Site

SITE = Site(
    worker=CoachWorker,
    routes=(api.router, dashboard.router),
    pages=(invitations.router, desk.router, me.router),
    page_names=("me", "dashboard", "invite"),
    links={"Report": dashboard.PATH},
    homes=("/me", dashboard.PATH),
    is_for_people=True,
    metrics=lambda tx: [
        gauge_by("mode", "handrail_subjects", "Subjects in each mode.", count_by_mode(tx))
    ],
    built_in_signals=SIGNAL_TYPES,
    operators_signals={kind for kind, of in SIGNAL_TYPES.items() if issubclass(of, OperatorSignal)},
    status=Status,
    explanation=Explanation,
)
