"""An attempt's delivery to the gate, and its result."""

from collections.abc import Mapping
from typing import Literal

from oncourse.records.artifact import Accepted, Artifact, Rejected, Scraped
from oncourse.records.record import Record
from oncourse.text.bounded import count

Failure = Literal["not_done", "blocked", "error", "timeout", "conflict", "crashed", "declined"]


class Delivery(Record):
    """An artifact with what code saw of it: stored files by name, and how `verify` went.

    `changes` is what it changed outside its own directory, in bounded parts, for the judge.
    `printed` is the end of a command's output.
    """

    artifact: Artifact
    files: dict[str, str] = {}
    missing_files: list[str] = []
    changes: list[str] = []
    printed: str = ""
    verified: bool | None = None
    verify_output: str = ""


class Result(Record):
    """What the gate let through and what it refused. With no `failure`, the subgoal is done.

    `why` can hold executor and tool text: it goes to people and to the retry, nowhere else.
    `nothing_found` is set only if there was nothing else. Beside other work it is one of `gaps`.
    `moved` is set by the merge: the path in the workspace of each file that is not at its name.
    `effects` counts receipts by tool, if the judge was shown them. `traceback` is for people alone.
    """

    goal_version: int
    accepted: list[Accepted] = []
    rejected: list[Rejected] = []
    files: dict[str, str] = {}
    follow_ups: list[str] = []
    blocker: str | None = None
    nothing_found: str | None = None
    gaps: list[str] = []
    verified: bool = False
    failure: Failure | None = None
    why: Scraped = ""
    moved: dict[str, str] = {}
    effects: dict[str, int] = {}
    traceback: Scraped = ""

    def path_of(self, name: str) -> str:
        """Where one of its files is in the workspace."""
        return self.moved.get(name, name)


def tally_of(effects: Mapping[str, int]) -> str:
    """Such as "2 calls of send, 1 call of order"."""
    return ", ".join(f"{count(number, 'call')} of {tool}" for tool, number in effects.items())


class Assessment(Record):
    """Whether accepted work meets one criterion. `gaps` are failed subgoals not yet redone."""

    criterion: int
    met: bool
    why: str = ""
    gaps: list[str] = []


class CriterionState(Record):
    """One of the goal's criteria, as it was last assessed.

    Attributes:
        number: Its place in the goal, from 1, as `Subgoal.serves` gives it.
        text: Its words.
        met: Whether accepted work met it, or None if it has not been assessed.
        why: What was missing, if it was not met.
    """

    number: int
    text: str
    met: bool | None = None
    why: str = ""
