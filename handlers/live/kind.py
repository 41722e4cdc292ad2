"""The coach as a kind of program that the runtime can run."""

from handrail.handlers.assembly import Setup
from handrail.handlers.live.archive import ARCHIVE
from handrail.handlers.live.ledger import CoachLedger
from handrail.handlers.research.thompson import keeping_learned
from handrail.handlers.storage.schema import SCHEMA
from handrail.handlers.vocabulary import EVENTS
from handrail.runtime.kind import Kind

COACH = Kind(
    SCHEMA,
    Setup,
    CoachLedger,
    ARCHIVE,
    EVENTS,
    "handrail.handlers.controller:Controller",
    keeping_learned,
    view="handrail.handlers.terminal.view:VIEW",
    site="handrail.handlers.pages.site:SITE",
    stored_run="handrail.handlers.live.merging:CoachRun",
    destinations="handrail.handlers.notifying.phones:SECTIONS",
)
