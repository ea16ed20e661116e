"""`Pause`: something that work is waiting for, and the validation of answers to it."""

from datetime import datetime
from typing import Any, Literal

from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.record import Record

PauseKind = Literal[
    "approval", "question", "result", "until", "cooldown", "budget", "uncertain", "user"
]


class Pause(Record):
    """Something that work is waiting for.

    Attributes:
        id: For `Run.answer`.
        kind: "approval", "question", "result", "until", "cooldown", "budget", "uncertain" or
            "user".
        message: What it asks or tells.
        subgoal: The id of the subgoal that waits, or None if the run or a step does.
        until: When a timer ends it.
        tool: The tool of an approval or an uncertain effect.
        arguments: That call's arguments.
        budget: For a budget pause, the `Budget` in force.
        unit: For a budget pause, the unit that ran out.

    Example:
        ```python
        from oncourse import Agent

        agent = Agent(on_pause=lambda pause: print(pause.id, pause.message))
        ```
    """

    id: str
    kind: PauseKind
    message: str
    subgoal: str | None = None
    until: datetime | None = None
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    budget: Budget | None = None
    unit: str | None = None


def checked_answer(pause: Pause, value: Any) -> Any:
    """`value` as the ledger stores it, or an error if it cannot answer this kind of pause."""
    if pause.kind == "approval" and not isinstance(value, bool):
        raise InputError(f"Pause {pause.id} is an approval: answer True or False (yes or no).")
    if pause.kind == "uncertain" and value not in ("done", "retry"):
        raise InputError(f'Answer pause {pause.id} with "done" if it happened, or with "retry".')
    if pause.kind == "budget":
        unit = pause.unit or "dollars"
        # "unlimited" drops the limit that was reached.
        return Budget.parse(value, unit=unit).model_dump(exclude_none=True) or {unit: None}
    return value
