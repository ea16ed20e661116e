"""Tracks drift: the gate's refusals over time, and how long each criterion has had no work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from oncourse.records.events import Merged

# Attempts in a row that had work refused and none accepted.
RETHINK_AFTER = 10
ASK_AFTER = 20
# Attempts without accepted work for a criterion, after which it is called neglected.
LATELY = 20
_MOST_PERIODS = 8


@dataclass
class Period:
    """Attempts `first` to `last`, counted in the order that they were merged."""

    start: datetime
    first: int
    last: int
    kept: int = 0
    refused: Counter[str] = field(default_factory=Counter)

    def joined(self, later: "Period") -> "Period":
        kept, refused = self.kept + later.kept, self.refused + later.refused
        return Period(self.start, self.first, later.last, kept, refused)


class Drift:
    """A fold over merged attempts, of a size that does not grow with them."""

    def __init__(self) -> None:
        self.attempts = 0
        self.periods: list[Period] = []
        self._span = 10
        self.streak = 0
        self.streak_reasons: Counter[str] = Counter()
        # By a criterion's stable id, the last attempt that served it; None is those that serve all.
        self._served: dict[int | None, int] = {}

    def merge(self, event: Merged, criteria: Sequence[int | None]) -> None:
        result = event.result
        reasons = Counter[str](each.reason for each in result.rejected)
        self.attempts += 1
        period = self._period(event.at)
        period.last = self.attempts
        period.kept += len(result.accepted)
        period.refused += reasons
        if result.accepted or not result.failure:
            self._served |= dict.fromkeys(criteria, self.attempts)
            self.end_streak()
        elif reasons:
            self.streak += 1
            self.streak_reasons += reasons

    def end_streak(self) -> None:
        self.streak, self.streak_reasons = 0, Counter()

    def begin(self, criteria: Sequence[int]) -> None:
        """Start counting neglect for new criteria from now."""
        self._served |= dict.fromkeys(criteria, self.attempts)

    def neglect(self, criterion: int) -> int:
        """The attempts since a criterion last had accepted work, or 0 if that was recent."""
        idle = self.attempts - max(self._served.get(criterion, 0), self._served.get(None, 0))
        return idle if idle >= LATELY else 0

    def _period(self, at: datetime) -> Period:
        if (self.attempts - 1) % self._span == 0:
            if len(periods := self.periods) == _MOST_PERIODS:
                self.periods = list(map(Period.joined, periods[::2], periods[1::2]))
                self._span *= 2
            self.periods.append(Period(at, self.attempts, self.attempts))
        return self.periods[-1]
