"""Two exports of one app in one run: the later one speaks for the days that both have."""

from collections.abc import Sequence

from handrail.fsm.plurals import counted
from handrail.reading.ledger import NO_ROW, Ledger
from handrail.reading.report import Coverage, FileReport


def superseded(ledger: Ledger, reports: Sequence[FileReport]) -> set[int]:
    """The entries that a later export has edited or removed."""
    exports = [(report, report.coverage) for report in reports if report.coverage]
    exports.sort(key=lambda export: export[1].last)
    found: set[int] = set()
    for position, (earlier, _) in enumerate(exports):
        for later, coverage in exports[position + 1 :]:
            if later.format != earlier.format or later.skipped["bad"]:
                continue
            if changed := _changed(ledger, earlier, later, coverage) - found:
                count = counted(len(changed), "signal")
                earlier.warnings.append(f"edited or removed in {later.path.name}: {count}")
                found |= changed
    return found


def _changed(ledger: Ledger, earlier: FileReport, later: FileReport, covered: Coverage) -> set[int]:
    rows = [entry for entry in range(len(ledger)) if not ledger.flags[entry] & NO_ROW]
    old, new = ([e for e in rows if ledger.report(e) is report] for report in (earlier, later))
    if {ledger.written_at[e] for e in old}.isdisjoint(ledger.written_at[e] for e in new):
        return set()  # nothing shows them to be one diary
    kept = set(map(ledger.content, new))

    def is_covered(entry: int) -> bool:
        fields = ledger.fields(entry)
        is_listed = "domain" not in fields or fields["domain"] in covered.habits
        return is_listed and covered.first <= fields["at"][:10] <= covered.last

    return {entry for entry in old if ledger.content(entry) not in kept and is_covered(entry)}
