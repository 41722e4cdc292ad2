"""A recording is a list of JSON objects: effects, statuses and rows. This gives it one spelling."""

import hashlib
import json
import sqlite3
from contextlib import closing

# Named here, so that a field or column that is added later changes no recording.
STATUS = """subject mode identity_status coherence failure_mode open_failure_modes depression_level
    survival_days streak_days streak_frozen streak_break_count tasks_today task_cap offered_tasks
    protocol protocol_day weekend paused dormant practice_owed_minutes abstinence_days
    help_resources next_timer timezone"""
TABLES = {
    "user_state": """handler_mode identity_status current_failure_mode streak_days
        streak_break_count consecutive_survival_days tasks_per_day_cap builder_mode_minutes_today
        protocol_minutes_today weekend_mode_active work_stress_mode_active recovery_protocol_active
        last_release_mood_score crisis_kit_last_offered""",
    "snapshots": "at machine context state purpose_vector",
    "failure_mode_events": """failure_mode level detected_at detection_signals intervention_type
        intervention_key intervention_content handler_mode_at_detection state_snapshot_at_detection
        engaged_at resolved_at resolution_signal effectiveness_score notes""",
    "time_capsules": """capsule_type content authored_by authored_during authored_at
        state_at_authoring times_delivered last_delivered_at effectiveness_ratings""",
    "activity_classification": """activity_type started_at ended_at duration_minutes inferred
        was_interrupted interrupted_by""",
    "weekend_plans": """weekend_date planned_covert_tasks planned_shared_activities
        completed_covert_tasks completed_shared_activities engagement_score notes""",
    "recovery_protocols": """protocol_type day_plans generated_at generated_by activated_at
        completed_at cancelled_at completion_rate led_to_new_streak""",
    "crisis_kit": """item_type source_id content_preview curated_by added_at times_shown
        last_shown_at user_effectiveness_rating""",
    "mood_checkins": """at mood energy anxiety identity_score exec_function odometer context
        triggered_by""",
    "sessions": "ended_at post_session_mood post_session_identity_score time_capsule_delivered",
    "days": """date mode tasks task_cap check_ins mood survival streak_days building_minutes
        practice_minutes excused sheltered away protocol protocol_day plan_done""",
    "monthly_analyses": "month analysed_at result",
}
JSON_COLUMNS = {
    "state", "purpose_vector", "detection_signals", "state_snapshot_at_detection", "notes",
    "state_at_authoring", "effectiveness_ratings", "planned_covert_tasks",
    "planned_shared_activities", "completed_covert_tasks", "completed_shared_activities",
    "day_plans", "result",
}  # fmt: skip


def effect_lines(effects):
    return [effect.model_dump(mode="json") for effect in effects]


def status_line(fields):
    return {"kind": "status"} | {name: fields[name] for name in STATUS.split()}


def row_lines(path):
    """Every row of the public tables in a SQLite file."""
    lines = []
    with closing(sqlite3.connect(path)) as connection:
        for table, names in TABLES.items():
            columns = ["id", "subject", *names.split()]
            query = f"SELECT {', '.join(columns)} FROM {table} ORDER BY subject, id"
            for row in connection.execute(query):
                line = {"kind": "row", "table": table} | dict(zip(columns, row, strict=True))
                for name in JSON_COLUMNS.intersection(columns):
                    line[name] = line[name] and json.loads(line[name])
                lines.append(line)
    return lines


def _rounded(number):
    # The last digits of a sum differ between versions of Python, and those of a root or a
    # logarithm between machines.
    return round(float(number), 9) + 0.0


def text_of(lines):
    rounded = json.loads(json.dumps(lines), parse_float=_rounded)
    return "".join(json.dumps(line, sort_keys=True) + "\n" for line in rounded)


def summary_of(lines):
    """The number of effects, and a digest of every line."""
    effects = sum(line["kind"] not in ("status", "row", "refusal") for line in lines)
    return f"{effects} {hashlib.sha256(text_of(lines).encode()).hexdigest()[:16]}"


def read_summaries(path):
    return dict(line.split(" ", 1) for line in path.read_text(encoding="utf-8").splitlines())


def write(folder, recordings):
    for name, lines in recordings.items():
        path = folder / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text_of(lines).encode())
