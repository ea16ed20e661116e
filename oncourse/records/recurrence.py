"""Parses a goal's schedule, a cron line and a time zone, and finds its next time."""

import re
import reprlib
from dataclasses import dataclass
from datetime import UTC, datetime
from difflib import get_close_matches
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

_FORM = 'write five cron fields and a time zone, like "0 9 * * MON Europe/Berlin"'
_LONGEST = 500
# A time zone prefix, as written in a crontab.
_PREFIX = re.compile(r"(?is)\s*(?:CRON_)?TZ=(\S+)\s(.*)")
_NICKNAMES = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
}


@dataclass(frozen=True)
class Recurrence:
    cron: str
    zone: ZoneInfo

    @classmethod
    def parse(cls, text: object) -> "Recurrence":
        """Read a goal's `schedule`. With no zone it is UTC, which is the same on any machine."""
        try:
            if not isinstance(text, str) or len(text) > _LONGEST:
                raise ValueError(_FORM)
            prefixed = _PREFIX.fullmatch(text)
            first, *rest = (f"{prefixed[2]} {prefixed[1]}" if prefixed else text).split() or [""]
            parts = [*_NICKNAMES.get(first.lower().removeprefix("@"), first).split(), *rest]
            if not (len(parts) == 5 or (len(parts) == 6 and parts[5][0].isalpha())):
                raise ValueError(_FORM)
            found = cls(" ".join(parts[:5]), _zone(parts[5] if parts[5:] else "UTC"))
            found.after(datetime(2030, 1, 1, tzinfo=UTC))
        except CronSimError as error:
            why = f"it has a {str(error).lower()}; {_FORM}"
        except StopIteration:
            why = "no date matches it"
        except ValueError as error:
            why = str(error)
        else:
            return found
        raise ValueError(f"`schedule` cannot be {reprlib.repr(text)}: {why}.")

    def after(self, moment: datetime) -> datetime:
        """The first time that it names after `moment`, in UTC."""
        times = (each.astimezone(UTC) for each in CronSim(self.cron, moment.astimezone(self.zone)))
        # In the repeated hour when daylight saving ends, cronsim can return a time already past.
        return next(each for each in times if each > moment)

    def __str__(self) -> str:
        return f"{self.cron} {self.zone}"


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {each.lower(): each for each in sorted(available_timezones())}
    if name.lower() in known:
        return ZoneInfo(known[name.lower()])
    cities = {key.rpartition("/")[2]: each for key, each in known.items()}
    close = get_close_matches(name.lower().rpartition("/")[2], cities, n=1, cutoff=0.8)
    advice = f"did you mean {cities[close[0]]}?" if close else "name one like Europe/Berlin"
    raise ValueError(f"there is no time zone {reprlib.repr(name)} ({advice})")
