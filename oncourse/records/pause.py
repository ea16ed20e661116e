"""Something that work is waiting for."""

from datetime import datetime
from typing import Any, Literal

from oncourse.records.budget import Budget
from oncourse.records.errors import InputError
from oncourse.records.record import Record

PauseKind = Literal[
    "approval", "question", "result", "until", "cooldown", "budget", "uncertain", "user"
]


class Pause(Record):
    """A pause of one subgoal, or of the whole run if `subgoal` is None.

    `until` is when a timer ends it. An `approval` or `uncertain` pause shows its `tool` and
    `arguments`. A `budget` pause has the `budget` in force and the `unit` that ran out.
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
        return Budget.parse(value, unit=pause.unit or "dollars").model_dump(exclude_none=True)
    return value
