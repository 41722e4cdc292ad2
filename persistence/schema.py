"""The tables and views, declared once for every database. See docs/service/storage.md."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

FORMAT_VERSION = 2

# `time` is a timestamp for people and SQL; `real` times are exact epoch seconds for replay.
# `id` is text that sorts byte by byte.
Kind = Literal["id", "text", "int", "real", "bool", "time", "json", "blob"]


class Table(NamedTuple):
    key: tuple[str, ...]
    columns: Mapping[str, Kind]


def _record(**columns: Kind) -> Table:
    return Table(("subject", "id"), {"subject": "text", "id": "id", **columns})


USER_STATE: dict[str, Kind] = {
    "handler_mode": "text",
    "identity_status": "text",
    "current_failure_mode": "text",
    "streak_days": "int",
    "streak_break_count": "int",
    "consecutive_survival_days": "int",
    "tasks_per_day_cap": "int",
    "builder_mode_minutes_today": "real",
    "protocol_minutes_today": "real",
    "weekend_mode_active": "bool",
    "work_stress_mode_active": "bool",
    "recovery_protocol_active": "id",
    "last_release_mood_score": "real",
    "crisis_kit_last_offered": "time",
}

# What a step may write through `Turn.record`. The journal can rebuild all of them.
RECORDS: dict[str, Table] = {
    "snapshots": _record(
        at="time", machine="text", context="text", state="json", purpose_vector="json"
    ),
    "failure_mode_events": _record(
        failure_mode="text",
        detected_at="time",
        detection_signals="json",
        intervention_type="text",
        intervention_content="text",
        intervention_key="text",
        handler_mode_at_detection="text",
        state_snapshot_at_detection="json",
        level="int",
        engaged_at="time",
        resolved_at="time",
        resolution_signal="text",
        effectiveness_score="int",
        notes="json",
    ),
    "days": _record(
        date="text",
        started_at="time",
        mode="text",
        tasks="int",
        task_cap="int",
        check_ins="int",
        mood="real",
        survival="bool",
        streak_days="int",
        building_minutes="real",
        practice_minutes="real",
        excused="bool",
        excused_domains="json",
        sheltered="bool",
        away="bool",
        protocol="text",
        protocol_day="int",
        plan_done="bool",
    ),
    "activity_classification": _record(
        activity_type="text",
        started_at="time",
        ended_at="time",
        duration_minutes="real",
        was_interrupted="bool",
        interrupted_by="text",
        inferred="bool",
    ),
    "weekend_plans": _record(
        weekend_date="text",
        planned_covert_tasks="json",
        planned_shared_activities="json",
        completed_covert_tasks="json",
        completed_shared_activities="json",
        engagement_score="int",
        notes="json",
    ),
    "recovery_protocols": _record(
        protocol_type="text",
        day_plans="json",
        generated_at="time",
        generated_by="text",
        activated_at="time",
        completed_at="time",
        cancelled_at="time",
        completion_rate="real",
        led_to_new_streak="bool",
    ),
    "capsules": _record(
        capsule_type="text",
        text_id="int",
        authored_by="text",
        authored_during="text",
        authored_at="time",
        state_at_authoring="json",
        times_delivered="int",
        last_delivered_at="time",
    ),
    "capsule_feedback": _record(
        capsule_id="id", kind="text", at="time", mood_before="real", mood_after="real", score="int"
    ),
    "kit_items": _record(
        item_type="text",
        source_id="text",
        text_id="int",
        label="text",
        curated_by="text",
        added_at="time",
        times_shown="int",
        last_shown_at="time",
        user_effectiveness_rating="int",
    ),
    "evidence": _record(
        evidence_id="text",
        item_type="text",
        amount="real",
        added_at="time",
        signal="int",
        text_id="int",
        counted="bool",
        is_evidence="bool",
    ),
    "aftermaths": _record(
        kind="text",
        ended_at="time",
        mood_before="real",
        post_session_mood="real",
        post_session_identity_score="real",
        time_capsule_delivered="bool",
    ),
    "flags": _record(
        reason="text",
        urgency="text",
        opened_at="time",
        raised_at="time",
        times="int",
        overdue_at="time",
        taken_at="time",
        taken_by="text",
        closed_at="time",
        closed_by="text",
        outcome="text",
    ),
    "decisions": _record(
        trial="text",
        decision_point="int",
        at="time",
        message="text",
        vary="text",
        available="bool",
        probability="real",
        treated="bool",
        variant="int",
        recent_mood="real",
        recent_tasks="int",
        recent_sends="int",
        notifications_today="int",
        weekend="bool",
        days_enrolled="int",
        measure="text",
        window_ends_at="time",
        outcome="real",
        outcome_so_far="real",
        checked_in="bool",
        paused="bool",
    ),
    "retractions": _record(revision="int", retracted_at="time"),
    "monthly_analyses": _record(month="text", analysed_at="time", result="json"),
}

TABLES: dict[str, Table] = {
    # One row. `format_version` must stay readable by every version.
    "handrail_store": Table(
        ("id",),
        {
            "id": "int",
            "format_version": "int",
            "profile": "text",
            "profile_since": "real",
            "last_position": "int",
            "deletions": "int",
            "last_erasure": "int",
            "scrubbed": "int",
        },
    ),
    "profiles": Table(("digest",), {"digest": "text", "body": "text"}),
    "subjects": Table(
        ("subject",),
        {
            "subject": "text",
            "id": "id",
            "revision": "int",
            "profile": "text",
            **USER_STATE,
            "state": "blob",
        },
    ),
    "timers": Table(("subject",), {"subject": "text", "due_at": "real", "parked": "text"}),
    "journal": Table(
        ("subject", "revision"),
        {
            "subject": "text",
            "revision": "int",
            "version": "int",
            "profile": "text",
            "type": "text",
            "received_at": "real",
            "at": "real",
            "body": "text",
            "judgement": "text",
            "text_id": "int",
            "signal_id": "text",
            "fingerprint": "text",
            "result": "blob",
        },
    ),
    "texts": Table((), {"subject": "text", "id": "int", "body": "text"}),
    "outbox": Table(
        ("position",),
        {
            "position": "int",
            "id": "id",
            "subject": "text",
            "kind": "text",
            "at": "real",
            "live": "bool",
            "body": "text",
            "sections": "text",
        },
    ),
    "wordings": Table(("subject", "id"), {"subject": "text", "id": "int", "sample": "blob"}),
    "consumers": Table(
        ("name",), {"name": "text", "position": "int", "reader": "text", "lease_until": "real"}
    ),
    # Effects that a destination has yet to accept, or never did.
    "deliveries": Table(
        ("destination", "position"),
        {
            "destination": "text",
            "position": "int",
            "subject": "text",
            "effect_id": "id",
            "state": "text",
            "attempts": "int",
            "next_attempt_at": "real",
            "error": "text",
        },
    ),
    # Destinations that are sent nothing until `ends_at`, or with none until the operator says so.
    "holds": Table(("destination",), {"destination": "text", "cause": "text", "ends_at": "real"}),
    # Subjects from before there were flags, whose steps up to `through` are yet to be looked at.
    "flags_owed": Table(("subject",), {"subject": "text", "through": "real"}),
    # Sessions and invitations, by a digest of their secret. With no subject, the operator's.
    "passes": Table(
        ("digest",), {"digest": "text", "kind": "text", "subject": "text", "expires_at": "real"}
    ),
    # A subject's tokens from before `revoked_at` are refused. `holder` is a digest of its name.
    "revocations": Table(("holder",), {"holder": "text", "revoked_at": "real"}),
    # Browsers that take Web Push. `session` is the digest of the pass that each one lasts for.
    "push_devices": Table(
        ("endpoint",),
        {
            "endpoint": "text",
            "p256dh": "text",
            "auth": "text",
            "subject": "text",
            "session": "text",
            "added_at": "real",
        },
    ),
    "push_key": Table(("id",), {"id": "int", "private_key": "text"}),
    **RECORDS,
}

# Of the journal's row `j`.
NOT_RETRACTED = (
    "j.revision NOT IN (SELECT r.revision FROM retractions r WHERE r.subject = j.subject)"
)

FORMAT_2_TABLES = (
    "push_devices",
    "push_key",
    "retractions",
    "wordings",
    "decisions",
    "flags",
    "flags_owed",
    "holds",
    "passes",
    "revocations",
)
FORMAT_2_INDEXES = (
    "CREATE INDEX push_devices_subject ON push_devices (subject)",
    "CREATE INDEX passes_subject ON passes (subject)",
    "CREATE INDEX timers_parked ON timers (parked) WHERE parked IS NOT NULL",
    "CREATE INDEX flags_open ON flags (id) WHERE closed_at IS NULL",
)
INDEXES = (
    "CREATE INDEX timers_due ON timers (due_at) WHERE parked IS NULL",
    *FORMAT_2_INDEXES,
    "CREATE UNIQUE INDEX journal_signal_id ON journal (subject, signal_id) "
    "WHERE signal_id IS NOT NULL",
    "CREATE INDEX texts_id ON texts (subject, id)",
    # A subject's ids share a prefix and rise, so this also serves its history.
    "CREATE UNIQUE INDEX outbox_id ON outbox (id)",
    "CREATE INDEX evidence_id ON evidence (subject, evidence_id)",
    "CREATE INDEX deliveries_subject ON deliveries (subject, destination, position)",
    "CREATE INDEX deliveries_due ON deliveries (destination, next_attempt_at) "
    "WHERE next_attempt_at IS NOT NULL",
)


class Dialect(NamedTuple):
    """The SQL that differs between databases. Each `{}` takes an expression or a name."""

    types: Mapping[Kind, str]
    table_options: Mapping[str, str]
    json_number: str  # of the journal's body
    json_text: str
    timestamp: str  # from epoch seconds
    json_array: str  # an aggregate of objects, from `'name', value` pairs; [] for no rows
    replaces_views: bool = False


def create_table(name: str, dialect: Dialect) -> str:
    table = TABLES[name]
    parts = [f"{column} {dialect.types[kind]}" for column, kind in table.columns.items()]
    if table.key:
        parts.append(f"PRIMARY KEY ({', '.join(table.key)})")
    options = dialect.table_options.get(name, "")
    return f"CREATE TABLE {name} ({', '.join(parts)}) {options}".strip()


def create_statements(dialect: Dialect) -> list[str]:
    statements = [create_table(name, dialect) for name in TABLES]
    return [*statements, *INDEXES, *(create_view(name, dialect) for name in _views(dialect))]


def create_view(name: str, dialect: Dialect) -> str:
    return f"CREATE VIEW {name} AS {_views(dialect)[name]}"


def replace_view(name: str, dialect: Dialect) -> list[str]:
    """In place where that can be done, so that grants, and views built upon it, are kept."""
    create = create_view(name, dialect)
    if dialect.replaces_views:
        return [create.replace("CREATE", "CREATE OR REPLACE", 1)]
    return [f"DROP VIEW {name}", create]


def _views(dialect: Dialect) -> dict[str, str]:
    scores = ("mood", "energy", "anxiety", "identity_score")
    words = ("exec_function", "odometer", "context", "triggered_by")
    check_in = [f"{dialect.json_number.format(name)} AS {name}" for name in scores]
    check_in += [f"{dialect.json_text.format(name)} AS {name}" for name in words]
    feedback = ("kind", "at", "mood_before", "mood_after", "score")
    ratings = dialect.json_array.format(", ".join(f"'{name}', f.{name}" for name in feedback))
    return {
        "user_state": f"SELECT id, subject, {', '.join(USER_STATE)} FROM subjects",
        "mood_checkins": f"""
            SELECT s.id || '-s' || j.revision AS id, j.subject,
                {dialect.timestamp.format("j.at")} AS at, {", ".join(check_in)}
            FROM journal j JOIN subjects s ON s.subject = j.subject
            WHERE j.type = 'check_in' AND {NOT_RETRACTED}""",
        "sessions": """
            SELECT id, subject, ended_at, post_session_mood, post_session_identity_score,
                time_capsule_delivered
            FROM aftermaths WHERE kind = 'session'""",
        "time_capsules": f"""
            SELECT c.id, c.subject, capsule_type, t.body AS content, authored_by, authored_during,
                authored_at, state_at_authoring, times_delivered, last_delivered_at,
                (SELECT {ratings} FROM capsule_feedback f
                 WHERE f.subject = c.subject AND f.capsule_id = c.id) AS effectiveness_ratings
            FROM capsules c LEFT JOIN texts t ON t.subject = c.subject AND t.id = c.text_id""",
        "crisis_kit": """
            SELECT k.id, k.subject, item_type, source_id,
                COALESCE(t.body, label) AS content_preview, curated_by, added_at, times_shown,
                last_shown_at, user_effectiveness_rating
            FROM kit_items k LEFT JOIN texts t ON t.subject = k.subject AND t.id = k.text_id""",
    }
