"""What an executor is given, and what a planner is shown."""

from pathlib import Path

from oncourse.records.artifact import Accepted
from oncourse.records.goal import Goal
from oncourse.records.memory import Memory
from oncourse.records.record import Record
from oncourse.records.subgoal import Subgoal


class Brief(Record):
    """One attempt's orders.

    `findings` are all those accepted from the subgoals in `after`. `directory` is the attempt's
    own. `charter` is the goal as every prompt carries it, and `assignment` is the rest. In a
    series, `memory` has the entries that bear on it, and `changed` names sources that are new or
    edited since the last run.
    """

    goal: Goal
    subgoal: Subgoal
    attempt: int
    findings: list[Accepted]
    directory: Path
    charter: str
    assignment: str
    memory: list[Memory] = []
    changed: list[str] = []

    @property
    def text(self) -> str:
        """The whole brief, as a model would be shown it."""
        return f"{self.charter}\n\n{self.assignment}"


class View(Record):
    """A bounded picture of the run. `counts` has the number of subgoals in each status."""

    goal: Goal
    counts: dict[str, int]
    charter: str
    standing: str
    memory: list[Memory] = []

    @property
    def text(self) -> str:
        """The whole view, as a model would be shown it."""
        return f"{self.charter}\n\n{self.standing}"
