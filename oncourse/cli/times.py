"""Parses the times that `--since` and `--until` accept."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import pytimeparse2

from oncourse.records.errors import InputError

_DAYS_AGO = {"today": 0, "yesterday": 1}
_WRITTEN = re.compile(
    r"(\d{4}-\d\d-\d\d)?[ T]?(?:(\d\d?):(\d\d)(:\d\d)?(\.\d+)? ?(Z|[+-][\d:]+)?)?"
)


def span(text: str, now: datetime) -> tuple[datetime, datetime]:
    """The first and last moments that `text` names: a day is the whole day, "2h" one instant.

    A time with no zone is local, as the log shows it, and one with no date is today's.
    """
    word, today = text.strip().lower(), now.astimezone().date()
    if word in _DAYS_AGO:
        word = str(today - timedelta(days=_DAYS_AGO[word]))
    with suppress(ValueError, OverflowError):
        if word and (written := _WRITTEN.fullmatch(word.upper())):
            day, hour, minute, second, fraction, zone = written.groups("")
            clock = f"{hour:0>2}:{minute:0>2}{second}{fraction}{zone}"
            first = datetime.fromisoformat(f"{day or today}T{clock}")
            seconds = 1e-6 if fraction else 1 if second else 60 if hour else 86_400
            last = first + timedelta(seconds=seconds, microseconds=-1)
            return first.astimezone(), last.astimezone()
        # A number with no unit could be anything.
        if word[-1:].isalpha() and (age := pytimeparse2.parse(word.removesuffix("ago"))):
            moment = now - timedelta(seconds=abs(age))
            return moment, moment
    raise InputError(
        f"{text[:100]!r} is not a time. Write it like 2h, '3 days', 14:30 or '2026-03-01 14:30'."
    )
