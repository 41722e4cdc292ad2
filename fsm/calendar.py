"""Wall-clock arithmetic. Instants are UTC epoch seconds, days are date ordinals, and times of
day are minutes after midnight."""

from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo, available_timezones

from handrail.fsm.errors import brief, nearest
from handrail.fsm.plurals import counted

MINUTE = 60
HOUR = 3600
DAY = 86400
EVE = 21 * 60  # a day that starts this late is named for the next date
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# Old names that link to a zone with the same clocks on the other side of the equator.
_NORTH_OF_THEIR_LINKS = {"Africa/Asmera", "Pacific/Ponape", "Pacific/Truk", "Pacific/Yap"}


@cache
def _zones_by_lower_name() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def zone_name(name: str) -> str:
    """The IANA spelling of a zone, or a ValueError that names the nearest one."""
    if name == "UTC":
        return name
    zones = _zones_by_lower_name()
    wanted = name.strip().lower()
    if wanted not in zones:
        raise ValueError(f"unknown time zone {brief(name)}; {nearest(name, zones.values())}")
    return zones[wanted]


@cache
def zone(name: str) -> ZoneInfo:
    return ZoneInfo(name)


@lru_cache(maxsize=4096)  # a commit's steps share their instant, and so do many timers
def utc(instant: float) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def iso_time(moment: datetime, timespec: str = "auto") -> str:
    """ISO 8601, with Z for UTC."""
    return moment.isoformat(timespec=timespec).replace("+00:00", "Z")


def wall_time(moment: datetime, timezone: str) -> str:
    return f"{moment.astimezone(zone(timezone)):%a %d %b %Y, %H:%M}"


def ago(moment: float | datetime, now: float) -> str:
    """Like "3 hours ago", or "in 3 hours"."""
    seconds = now - (moment.timestamp() if isinstance(moment, datetime) else moment)
    for unit, length, least in (("day", DAY, 2), ("hour", HOUR, 1), ("minute", MINUTE, 1)):
        if abs(seconds) >= length * least:
            count = int(seconds // length) if seconds > 0 else round(-seconds / length)
            words = counted(count, unit)
            return f"{words} ago" if seconds > 0 else f"in {words}"
    return "just now" if seconds > -1 else "within a minute"


def instant_of(moment: datetime, timezone: str) -> float:
    """With no offset, a repeated wall time is the first and a skipped one moves forward."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone(timezone), fold=0)
    return moment.timestamp()


@lru_cache(maxsize=8192)
def wall_instant(day: int, minute: int, timezone: str) -> float:
    """When the wall clock shows `minute` on the date `day`."""
    return instant_of(datetime.fromordinal(day) + timedelta(minutes=minute), timezone)


def instant_in_day(day: int, minute: int, timezone: str, day_start: int) -> float:
    """Like `wall_instant`, for a day that runs from `day_start` into the next date."""
    return wall_instant(day + (minute < day_start) - (day_start >= EVE), minute, timezone)


@lru_cache(maxsize=256)
def minute_of(instant: float, timezone: str) -> int:
    local = datetime.fromtimestamp(instant, zone(timezone))
    return local.hour * 60 + local.minute


def day_of(instant: float, timezone: str, day_start: int = 0) -> int:
    day = datetime.fromtimestamp(instant, zone(timezone)).toordinal()
    return day + (day_start >= EVE) - (instant < wall_instant(day, day_start, timezone))


@lru_cache(maxsize=256)
def next_instant(after: float, minute: int, timezone: str) -> float:
    """The first time after `after` at which the wall clock shows `minute`."""
    day = day_of(after, timezone)
    while (instant := wall_instant(day, minute, timezone)) <= after:
        day += 1
    return instant


def within(minute: int, span: tuple[int, int] | None) -> bool:
    """Whether a time of day lies in a span, which may run past midnight."""
    if span is None:
        return False
    start, end = span
    return start <= minute < end if start <= end else minute >= start or minute < end


def weekday(day: int) -> int:
    """0 for Monday."""
    return (day - 1) % 7


@lru_cache(maxsize=256)
def iso_date(day: int) -> str:
    return date.fromordinal(day).isoformat()


def season(day: int, timezone: str) -> str:
    """The meteorological season, in the zone's hemisphere."""
    quarter = date.fromordinal(day).month % 12 // 3 + 2 * (timezone in _southern_zones())
    return ("winter", "spring", "summer", "autumn")[quarter % 4]


@cache
def _southern_zones() -> frozenset[str]:
    def rows(name: str) -> list[list[str]]:
        lines = files("tzdata").joinpath("zoneinfo", name).read_text("utf-8").splitlines()
        return [line.split() for line in lines if not line.startswith("#")]

    is_south = {row[2]: row[1].startswith("-") for row in rows("zone.tab")}
    # An alias has no place of its own in the table, so it takes that of the zone it links to.
    aliases = {row[2]: is_south.get(row[1]) for row in rows("tzdata.zi") if row[:1] == ["L"]}
    zones = aliases | is_south
    return frozenset(name for name, south in zones.items() if south) - _NORTH_OF_THEIR_LINKS


@lru_cache(maxsize=256)
def minutes(clock_time: str) -> int:
    """The minutes after midnight of a valid "HH:MM"."""
    return int(clock_time[:2]) * 60 + int(clock_time[3:5])


def clock_time(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"
