"""Counts how often a running attempt, or a step, has been taken up by a process that then died."""

from collections import Counter

from oncourse.records import events as ev

# In a row with nothing new recorded, and in all: a rerun may make new calls each time.
MOST_IN_A_ROW, MOST_IN_ALL = 5, 50
_ALONE_IN_A_ROW, _ALONE_IN_ALL = 2, 25


class Deaths:
    """A fold, by subgoal. Each `Taken` counts, unless it is handed back or the leg is finished.

    The subgoal None is the step of the planner graph that is due.
    """

    def __init__(self) -> None:
        self._in_a_row: Counter[str | None] = Counter()
        self._in_all: Counter[str | None] = Counter()
        self._driven = False
        # Whether the last process stopped in mid-work, and no step has been finished since.
        self.restarted = False

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Taken():
                self._in_a_row[event.subgoal] += 1
                self._in_all[event.subgoal] += 1
            case ev.HandedBack():
                for counts in (self._in_a_row, self._in_all):
                    counts[event.subgoal] = max(counts[event.subgoal] - 1, 0)
            case ev.ToolCalled() | ev.ModelCalled() | ev.Delivered():
                del self._in_a_row[event.subgoal]
            case ev.AttemptParked() | ev.AttemptEnded():
                del self._in_a_row[event.subgoal], self._in_all[event.subgoal]
            case ev.Opened():
                self.restarted, self._driven = self._driven, True
            case ev.Stepped() | ev.Idled() | ev.Woke():
                del self._in_a_row[None], self._in_all[None]
                self.restarted = False
                if not isinstance(event, ev.Stepped):
                    self._driven = isinstance(event, ev.Woke)
            case ev.Forked():
                self._driven = False
                self._in_a_row.clear()
                self._in_all.clear()

    def suspects(self, subgoal: str) -> bool:
        """Whether it must run alone, so that the next death is not held against other subgoals."""
        return self._in_a_row[subgoal] >= _ALONE_IN_A_ROW or self._in_all[subgoal] >= _ALONE_IN_ALL

    def too_many(self, subgoal: str | None) -> int:
        """How many there were, if they have reached a bound. Otherwise 0."""
        reached = self._in_a_row[subgoal] >= MOST_IN_A_ROW or self._in_all[subgoal] >= MOST_IN_ALL
        return self._in_all[subgoal] if reached else 0
