"""Recognises a usage limit from its error message, and parses the time at which it resets.

The wording, separators and date formats keep changing, so each part is searched for separately. A
time that can't be read with confidence is reported as unknown.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

_LIMIT = (
    r"\b(?:usage|session|weekly|daily|monthly|spend(?:ing)?|\d+[- ]hour|opus|sonnet) (?:limit|cap)"
    r"|\b(?:hit|reached|exceeded) your (?:[\w'\u2019.-]+ ){0,4}limit"
    r"|\blimit reached\W+resets|\bout of (?:extra )?(?:usage|credits)|\bcredit balance is too low"
    r"|\b(?:requires?|doesn.t include) (?:extra )?usage|\busage (?:credits? )?(?:is|are) required"
    r"|\busage allocation has been disabled|\busage credits? (?:cap|are capped)"
    r"|\bused your included"
)
# A provider's or a gateway's allowance. Their short throttles use some of the same words.
_ALLOWANCE = (
    r"\b(?:tokens|requests|models?)[ _-]per[ _-](?:day|week|month)|\bper 86400s"
    r"|\b(?:daily|weekly|monthly) (?:\w+ )?(?:#|quota|budget|allowance)"
    r"|\bbudget(?: #| limit)?(?: has been| is| was)?[ _](?:exceeded|exhausted|reached|spent)"
    r"|\b(?:exceeded|exhausted|over) ?(?:(?:your|the|its) (?:\w+ )?)?budget\b"
    r"|\binsufficient[ _](?:quota|credits?|balance|funds)|\bexceeded your current quota"
    r"|\b(?:key|credit|billing(?: hard)?)[ _]limit(?: has been)?[ _](?:exceeded|reached)"
)
_THROTTLE = r"per[ _-]?(?:min|sec)|\b[RT]PM\b"
_NOT_A_LIMIT = (
    r"not (?:your|a) usage limit|(?:rate|context|token|size|turn)[ _]limit"
    r"|(?:thinking|context|retry) budget"
)
_RESET = r"\b(?:resets?|resetting|regain access|try again|available again|until)\b(.*)"
_CLOCK = r"\b(\d{1,2})(?:[:.](\d\d))?(?::\d\d)?\s*([ap])\.?m\b|\b(\d{1,2}):(\d\d)|\b(noon|midnight)"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_US_ZONES = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4}
# "Resets 2am", read at 2:00:30, means that the server is a little late, not tomorrow.
_JUST_PASSED = timedelta(minutes=5)
_LONGEST_MESSAGE = 2000


def is_usage_limit(message: str) -> bool:
    """True if an error message reports a usage limit.

    Don't call this on an answer, which may mention limits for other reasons.
    """
    text = re.sub(_NOT_A_LIMIT, "#", " ".join(message[:_LONGEST_MESSAGE].split()), flags=re.I)
    is_spent = re.search(_ALLOWANCE, text, re.I) and not re.search(_THROTTLE, text, re.I)
    return bool(is_spent or re.search(_LIMIT, text, re.I))


def reset_time(message: str, now: float, local: tzinfo | None = None) -> float | None:
    """Return the time at which the limit resets, or None if the message doesn't say.

    A time without a zone is taken to be in `local`, which defaults to this machine's zone.
    """
    text = " ".join(message[:_LONGEST_MESSAGE].split())
    if epoch := re.search(r"\| ?([12][0-9]{9})(?:[0-9]{3})?\b", text):
        return float(epoch[1])
    for tail in re.finditer(f"(?={_RESET})", text, re.I):
        with suppress(ValueError, OverflowError, LookupError, OSError):
            return _moment(tail[1], now, local)
    return None


def _moment(text: str, now: float, local: tzinfo | None) -> float:
    if span := re.match(r"\W*in ((?:\d{1,4} ?[dhms][a-z]*(?:,? |,? and )?)+)", text, re.I):
        parts = re.findall(r"(\d+) ?([dhms])", span[1].lower())
        return now + sum(int(count) * _UNITS[unit] for count, unit in parts)
    if stamp := re.search(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:[\d.]+)?(Z|[+-]\d\d:?\d\d)", text):
        return datetime.fromisoformat(stamp[0]).timestamp()
    zone, text = _zone(text, local)
    text = re.sub(r"(?<=\d)t(?=\d)", " ", text.lower())
    present = datetime.fromtimestamp(now, zone)
    clock = re.search(_CLOCK, text)
    days = list(_days(text.replace(clock[0], " ") if clock else text, present.date(), bool(clock)))
    moments = [datetime.combine(day, _time_of(clock), zone) for day in days]
    return min(moment for moment in moments if moment > present - _JUST_PASSED).timestamp()


def _zone(text: str, local: tzinfo | None) -> tuple[tzinfo | None, str]:
    """Return the time zone that the text names, and the text without it.

    Raises LookupError for an unknown zone.
    """
    zone = local
    if found := re.search(r"\b[A-Za-z]+(?:/[A-Za-z][\w+-]*)+", text.partition(" /")[0]):
        if "://" in text[: found.end()] or "." in text[found.start() - 1 : found.start()]:
            return _zone(text[: found.start()], local)  # This is a URL, so the time ends before it.
        from zoneinfo import ZoneInfo  # every runner imports this module, and few meet a limit

        zone = ZoneInfo(found[0].title() if found[0].islower() else found[0])
    elif found := re.search(r"\b(?:UTC|GMT)\b(?:([+-])(\d{1,2})(?::?(\d\d))?)?", text, re.I):
        offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
        zone = timezone(-offset if found[1] == "-" else offset) if offset else UTC
    elif found := re.search(r"\b(?!SAT|OCT|AT)[A-Z]{1,4}T\b", text):
        zone = timezone(timedelta(hours=_US_ZONES[found[0]]))
    return zone, text.replace(found[0], " ") if found else text


def _time_of(clock: re.Match[str] | None) -> time:
    if clock is None or clock[6]:
        return time(12 if clock and clock[6] == "noon" else 0)
    if clock[3] is None:
        return time(int(clock[4]), int(clock[5]))
    if not 1 <= int(clock[1]) <= 12:
        raise ValueError(clock[0])
    return time(int(clock[1]) % 12 + (12 if clock[3] == "p" else 0), int(clock[2] or 0))


def _days(text: str, today: date, has_clock: bool) -> Iterator[date]:
    """Yield the days that the text may mean. The caller takes the earliest that is not past."""
    week = [today + timedelta(days) for days in range(-1, 8)]
    if full := re.search(r"\d{4}-\d\d-\d\d", text):
        yield date.fromisoformat(full[0])
    elif named := re.search(rf"\b{_MONTH} {_DAY}\b|\b{_DAY} {_MONTH}", text):
        month, day = _MONTHS.index(named[1] or named[4]) + 1, int(named[2] or named[3])
        for year in (today.year, today.year + 1):
            with suppress(ValueError):  # the 29th of February
                if (found := date(year, month, day)) < today + timedelta(days=300):
                    yield found
    elif re.search(r"\d[/.-]\d", text):
        return  # A date such as 3/4 is ambiguous: it may be in March or April.
    elif weekday := re.search(rf"\b({'|'.join(_WEEKDAYS)})(?:[a-z]{{0,3}}day|s|rs?)?\b", text):
        yield from (day for day in week if day.weekday() == _WEEKDAYS.index(weekday[1]))
    elif has_clock:
        yield from week[2:] if "tomorrow" in text else week
