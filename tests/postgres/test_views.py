from datetime import UTC, datetime, timedelta

import psycopg

from handrail import Controller
from handrail.fsm.clock import VirtualClock

TIME, JSON, TEXT, REAL, INT, BOOL = "timestamptz", "jsonb", "text", "float8", "int8", "bool"

PROMISED = {
    "user_state": {
        TEXT: "handler_mode identity_status current_failure_mode recovery_protocol_active",
        INT: "streak_days streak_break_count consecutive_survival_days tasks_per_day_cap",
        REAL: "builder_mode_minutes_today protocol_minutes_today last_release_mood_score",
        BOOL: "weekend_mode_active work_stress_mode_active",
        TIME: "crisis_kit_last_offered",
    },
    "snapshots": {TIME: "at", TEXT: "machine context", JSON: "state purpose_vector"},
    "failure_mode_events": {
        TEXT: "failure_mode intervention_type intervention_content handler_mode_at_detection "
        "resolution_signal",
        TIME: "detected_at resolved_at",
        JSON: "detection_signals state_snapshot_at_detection notes",
        INT: "effectiveness_score",
    },
    "time_capsules": {
        TEXT: "capsule_type content authored_during",
        TIME: "authored_at last_delivered_at",
        JSON: "state_at_authoring effectiveness_ratings",
        INT: "times_delivered",
    },
    "activity_classification": {
        TEXT: "activity_type interrupted_by",
        TIME: "started_at ended_at",
        REAL: "duration_minutes",
        BOOL: "was_interrupted",
    },
    "weekend_plans": {
        TEXT: "weekend_date",
        JSON: "planned_covert_tasks planned_shared_activities completed_covert_tasks "
        "completed_shared_activities notes",
        INT: "engagement_score",
    },
    "recovery_protocols": {
        TEXT: "protocol_type generated_by",
        JSON: "day_plans",
        TIME: "generated_at activated_at completed_at",
        REAL: "completion_rate",
        BOOL: "led_to_new_streak",
    },
    "crisis_kit": {
        TEXT: "item_type source_id content_preview curated_by",
        TIME: "added_at last_shown_at",
        INT: "times_shown user_effectiveness_rating",
    },
    "mood_checkins": {
        TIME: "at",
        REAL: "mood energy anxiety identity_score",
        TEXT: "context triggered_by",
    },
    "sessions": {
        TIME: "ended_at",
        REAL: "post_session_mood post_session_identity_score",
        BOOL: "time_capsule_delivered",
    },
}


async def test_plain_sql_finds_the_promised_columns_with_native_types(postgres_url):
    async with Controller(postgres_url, clock=VirtualClock("2025-01-06T09:00:00Z")) as coach:
        await coach.send({"type": "check_in", "mood": 6.5, "context": "morning"})
        await coach.send({"type": "capsule_written", "text": "It's 100% ok? $1 \\ ☂"})
        await coach.advance(timedelta(hours=1))
    with psycopg.connect(postgres_url) as connection:
        for view, kinds in PROMISED.items():
            columns = connection.execute(f"SELECT * FROM {view}").description
            found = {column.name: column.type_display for column in columns}
            promised = {name: kind for kind, names in kinds.items() for name in names.split()}
            assert {"id": TEXT, "subject": TEXT, **promised}.items() <= found.items(), view
        assert connection.execute("SELECT at, mood, context FROM mood_checkins").fetchall() == [
            (datetime(2025, 1, 6, 9, tzinfo=UTC), 6.5, "morning")
        ]
        capsules = "SELECT content, state_at_authoring -> 'mood', effectiveness_ratings"
        assert connection.execute(f"{capsules} FROM time_capsules").fetchall() == [
            ("It's 100% ok? $1 \\ ☂", 6.5, [])
        ]
        collations = connection.execute(
            "SELECT DISTINCT collation_name FROM information_schema.columns "
            "WHERE table_schema = current_schema() AND column_name = 'id' AND data_type = 'text'"
        )
        assert collations.fetchall() == [("C",)]
