"""What the coach announces to its machines, besides signals and their own timers."""

from handrail.fsm.api import Occasion

# Any machine may wait for these two.
DAY_CLOSED = Occasion("day_closed", "the close of a day")
BRIEFING = Occasion("briefing", "briefing time")
PUBLIC = {each.name: each for each in (DAY_CLOSED, BRIEFING)}

DAY_ENDING = Occasion("day_ending", "the close of a day")  # just before it; with `plan_done`
DAY_OPENED = Occasion("day_opened", "the start of a day")
EVENING = Occasion("evening", "the evening round, at {p.calendar.evening_round} or after work")
WEEKEND_BEGAN = Occasion("weekend_began", "the start of the weekend")
WEEKEND_ENDED = Occasion("weekend_ended", "the end of the weekend")

TASK_DONE = Occasion("task_done", "a completed task")
STRETCH = Occasion("stretch", "silence in private hours")
STREAK_BROKE = Occasion("streak_broke", "a broken streak")
LATE_SIGNAL = Occasion("late_signal", "a signal for a day that has closed")  # with that day
BACKFILL = Occasion("backfill", "a late signal")  # once the days have been added up again
RETRACTION = Occasion("retraction", "a retraction")  # with the level that was called for before
UNFOUNDED = Occasion("unfounded", "a retraction of the signal that it rests on")
# With the day that seemed to break a streak, and the later day that did, or None.
BREAK_MOVED = Occasion("break_moved", "a late signal that moves or mends a break")

HEARD_FROM = Occasion("heard_from", "any signal from the person")
WOKE = Occasion("woke", "the end of a rest")
FRESH_START = Occasion("fresh_start", "a return after {p.calendar.fresh_start_days} days or more")
TURNED_OFF = Occasion("turned_off", "a profile that turns it off")

RISK_WORDS = Occasion("risk_words", "words about self-harm")
HELP_ASKED = Occasion("help_asked", "a crisis check-in, or a request for help")
FLAG_RAISED = Occasion("flag_raised", "a reason for a human to look")  # with when it was seen

CHANGE = Occasion("change", "any change")
READING = Occasion("reading", "an identity reading")  # with a `Reading`
IDENTITY_CRITICAL = Occasion("identity_critical", "identity entering Critical")

RAMP_ASKED = Occasion("ramp_asked", "a machine activating a ramp")  # with its name and break day
RAMP_MAY_RUN = Occasion("ramp_may_run", "the mode being recovery_ramp")
RAMP_MUST_WAIT = Occasion("ramp_must_wait", "the mode leaving recovery_ramp")

# Each is put to one dose, with its habit and itself.
DOSE_TIME = Occasion("dose_time", "the time of a reminder")
DOSE_TAKEN = Occasion("dose_taken", "task_completed")
DOSE_SKIPPED = Occasion("dose_skipped", "task_skipped")
DOSE_PUT_OFF = Occasion("dose_put_off", "snoozed")
DOSE_UNDONE = Occasion("dose_undone", "retracted")
