"""The order in which findings were merged, and the room that they take in the planner's prompt."""

from bisect import bisect_left
from operator import attrgetter
from typing import NamedTuple

from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import Accepted, stated
from oncourse.records.events import Merged
from oncourse.text.bounded import line, size

_CLAIM_BYTES = 1_000
_TASK_BYTES = 600


class LoggedMerge(NamedTuple):
    """A `merged` event with findings. `plans` were made before it, and `start` bytes logged."""

    event: int
    subgoal: str
    plans: int
    start: int


class FindingLog:
    """A merge keeps its offset for good, so a cut at one offset always has the same past.

    Attributes:
        end: The bytes of all that was ever logged.
        withdrawn: The bytes of the findings that were withdrawn since.
    """

    def __init__(self) -> None:
        self._merges: list[LoggedMerge] = []
        self.end = self.withdrawn = 0

    def add(self, entry: SubgoalRecord, event: Merged, plans: int) -> None:
        if event.result.accepted:
            self._merges.append(LoggedMerge(event.id, entry.id, plans, self.end))
            lines = [*task_lines(entry), *map(claim_line, event.result.accepted)]
            self.end += sum(size(text) + 2 for text in lines)

    def withdraw(self, finding: Accepted) -> None:
        self.withdrawn += size(claim_line(finding)) + 2

    def since(self, offset: int) -> list[LoggedMerge]:
        return self._merges[bisect_left(self._merges, offset, key=attrgetter("start")) :]


def task_lines(entry: SubgoalRecord) -> list[str]:
    """What goes before a subgoal's findings. An item's task would only repeat its parent's."""
    return [] if entry.parent else [f"{entry.id}: {line(entry.spec.task, _TASK_BYTES)}"]


def claim_line(finding: Accepted, limit: int = _CLAIM_BYTES) -> str:
    return f"- {finding.id}: {line(stated(finding), limit)}"
