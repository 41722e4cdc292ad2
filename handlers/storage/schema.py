"""The tables and views that the coach adds. See docs/service/storage.md."""

from pkgutil import resolve_name

from handrail.handlers.storage.wordings import Wordings
from handrail.persistence.schema import GENERAL, Dialect, Kind, Schema, Table, record
from handrail.persistence.store import Transaction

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
    "snapshots": record(
        at="time", machine="text", context="text", state="json", purpose_vector="json"
    ),
    "failure_mode_events": record(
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
    )._replace(has_rowid=True),  # its rows are too wide to be stored well by their key
    "days": record(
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
    "activity_classification": record(
        activity_type="text",
        started_at="time",
        ended_at="time",
        duration_minutes="real",
        was_interrupted="bool",
        interrupted_by="text",
        inferred="bool",
    ),
    "weekend_plans": record(
        weekend_date="text",
        planned_covert_tasks="json",
        planned_shared_activities="json",
        completed_covert_tasks="json",
        completed_shared_activities="json",
        engagement_score="int",
        notes="json",
    ),
    "recovery_protocols": record(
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
    "capsules": record(
        capsule_type="text",
        text_id="int",
        authored_by="text",
        authored_during="text",
        authored_at="time",
        state_at_authoring="json",
        times_delivered="int",
        last_delivered_at="time",
    ),
    "capsule_feedback": record(
        capsule_id="id", kind="text", at="time", mood_before="real", mood_after="real", score="int"
    ),
    "kit_items": record(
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
    "evidence": record(
        evidence_id="text",
        item_type="text",
        amount="real",
        added_at="time",
        signal="int",
        text_id="int",
        counted="bool",
        is_evidence="bool",
    ),
    "aftermaths": record(
        kind="text",
        ended_at="time",
        mood_before="real",
        post_session_mood="real",
        post_session_identity_score="real",
        time_capsule_delivered="bool",
    ),
    "flags": record(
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
    "decisions": record(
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
    "retractions": record(revision="int", retracted_at="time"),
    "monthly_analyses": record(month="text", analysed_at="time", result="json"),
}

TABLES: dict[str, Table] = {
    **GENERAL.tables,
    # A person's rows are read together, and their steps gain too little to pay for an index.
    "journal": GENERAL.tables["journal"]._replace(has_rowid=False),
    "coach_states": Table(("subject",), {"subject": "text", **USER_STATE}, of_steps=True),
    "texts": Table(
        (), {"subject": "text", "id": "int", "body": "text"}, of_steps=True, has_rowid=True
    ),
    "wordings": Table(
        ("subject", "id"),
        {"subject": "text", "id": "int", "sample": "blob"},
        of_steps=True,
        has_rowid=True,
    ),
    # Subjects from before there were flags, whose steps up to `through` are yet to be looked at.
    "flags_owed": Table(("subject",), {"subject": "text", "through": "real"}),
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


def retracted(subject: str = "?") -> str:
    """A subject's revisions. With the subject bound, it is asked once and not for each row."""
    return f"(SELECT r.revision FROM retractions r WHERE r.subject = {subject})"


INDEXES = {
    "texts_id": "texts (subject, id)",
    "evidence_id": "evidence (subject, evidence_id)",
    "push_devices_subject": "push_devices (subject)",
    "flags_open": "flags (id) WHERE closed_at IS NULL",
}


def _views(dialect: Dialect) -> dict[str, str]:
    scores = ("mood", "energy", "anxiety", "identity_score")
    words = ("exec_function", "odometer", "context", "triggered_by")
    check_in = [f"{dialect.json_number.format(name)} AS {name}" for name in scores]
    check_in += [f"{dialect.json_text.format(name)} AS {name}" for name in words]
    feedback = ("kind", "at", "mood_before", "mood_after", "score")
    ratings = dialect.json_array.format(", ".join(f"'{name}', f.{name}" for name in feedback))
    return {
        **GENERAL.views(dialect),
        "user_state": f"""
            SELECT s.id, s.subject, {", ".join(f"c.{name}" for name in USER_STATE)}
            FROM subjects s LEFT JOIN coach_states c ON c.subject = s.subject""",
        "mood_checkins": f"""
            SELECT s.id || '-s' || j.revision AS id, j.subject,
                {dialect.timestamp.format("j.at")} AS at, {", ".join(check_in)}
            FROM journal j JOIN subjects s ON s.subject = j.subject
            WHERE j.type = 'check_in' AND j.revision NOT IN {retracted("j.subject")}""",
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


def _upgrade(tx: Transaction, version: int) -> None:
    # By name: it needs the whole coach, and this module must be quick to import.
    resolve_name("handrail.handlers.storage.upgrading:upgrade")(tx, version)


_LISTED = {
    **GENERAL.listed,
    "episode": ("failure_mode", "phase", "level", "resolution"),
    "withheld": ("keys", "rule"),
}

SCHEMA = Schema(
    "coach",
    TABLES,
    {**GENERAL.indexes, **INDEXES},
    _views,
    _LISTED,
    _upgrade,
    Wordings,
    page_bytes=4096,
)
