"""`Subgoal`, a unit of work, and `Plan`, a planner's answer."""

from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator
from pydantic_core import PydanticCustomError

from oncourse.records.artifact import MAX_TEXT, Text
from oncourse.records.record import Record

SubgoalStatus = Literal["open", "running", "paused", "done", "failed", "cancelled"]


class Subgoal(Record):
    """One piece of work for one executor. A run may have 100,000.

    Attributes:
        id: Unique in the run, with no `[`.
        task: What to do, in up to 20,000 characters.
        done_when: What the judge holds the work to. By default, the task.
        serves: The numbers of its criteria, from 1. All of them by default.
        after: The ids of subgoals that must be done first. It gets their findings and files.
        executor: The name of its executor.
        verify: A shell command that must pass.
        each: A list of items, or a glob over the sources. Code makes a child for each.
        item: A child's item, which replaces `{item}` in `task`, `done_when` and, quoted for the
            shell, `verify`.

    Example:
        ```python
        from oncourse import Subgoal

        read = Subgoal(id="read", task="Record the cycles in {item}", each="*.pdf")
        rank = Subgoal(id="rank", task="Rank the coatings", after=["read"])
        ```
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

    @field_validator("task", "done_when", mode="before")
    @classmethod
    def _says_what_to_do_if_too_long(cls, text: Any) -> Any:
        if isinstance(text, str) and len(text) > MAX_TEXT:
            message = (
                f"It may have {MAX_TEXT:,} characters, not {len(text):,}. Move the long material "
                "into a source"
            )
            raise PydanticCustomError("string_too_long", message, {"max_length": MAX_TEXT})
        return text


class Plan(Record):
    """What a planner or a `Step` changes.

    Attributes:
        add: Each `Subgoal` to add. An exact repeat of an earlier one is ignored.
        cancel: The ids of subgoals to cancel.
        why: The reason, for the record.

    Example:
        ```python
        from oncourse import Plan, Subgoal

        plan = Plan([Subgoal(id="ceria", task="Study ceria")], cancel=["carbon"])
        ```
    """

    add: list[Subgoal] = []
    cancel: list[str] = []
    why: str = ""

    def __init__(
        self, add: list[Subgoal] | None = None, cancel: list[str] | None = None, why: str = ""
    ) -> None:
        BaseModel.__init__(self, add=add or [], cancel=cancel or [], why=why)


class SubgoalState(Subgoal):
    """A `Subgoal`, and where it stands.

    Attributes:
        status: "open", "running", "paused", "done", "failed" or "cancelled".
        attempts: How many have begun.
        failure: Its last failure, if any.
        next: What it will do next, in words.
        traceback: The traceback, if its last attempt ended in an error.
    """

    status: SubgoalStatus
    attempts: int
    failure: str | None
    next: str | None
    traceback: str | None = None
