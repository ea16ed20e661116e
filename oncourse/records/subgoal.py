"""A unit of work, and a planner's answer."""

from typing import Literal

from pydantic import BaseModel, Field

from oncourse.records.artifact import Text
from oncourse.records.record import Record

SubgoalStatus = Literal["open", "running", "paused", "done", "failed", "cancelled"]


class Subgoal(Record):
    """One piece of work for one executor.

    `serves` lists criterion numbers from 1, and is all of them by default. `after` lists the ids
    that must be done first. `verify` is a shell command that must pass. `each` is a list of items
    or a glob over the sources: there is one child for each, with `{item}` filled in.
    """

    id: str = Field(min_length=1, max_length=200)
    task: Text = Field(min_length=1)
    done_when: Text = ""
    serves: list[int] | None = None
    after: list[str] = []
    executor: str = "default"
    verify: str | None = None
    each: list[str] | str | None = None
    item: str | None = None


class Plan(Record):
    """Subgoals to add, ids of subgoals to cancel, and the reason."""

    add: list[Subgoal] = []
    cancel: list[str] = []
    why: str = ""

    def __init__(
        self, add: list[Subgoal] | None = None, cancel: list[str] | None = None, why: str = ""
    ) -> None:
        BaseModel.__init__(self, add=add or [], cancel=cancel or [], why=why)


class SubgoalState(Subgoal):
    """A subgoal with its `status`, the `attempts` begun, its last `failure` and its `next` step."""

    status: SubgoalStatus
    attempts: int
    failure: str | None
    next: str | None
