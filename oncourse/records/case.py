"""One question for a judge, and its answer."""

from typing import Literal

from oncourse.records.artifact import Reason
from oncourse.records.goal import Goal
from oncourse.records.record import Record
from oncourse.records.subgoal import Subgoal

CaseKind = Literal[
    "finding", "action", "proposal", "blocker", "subgoal_done", "criterion", "sentence"
]


class Evidence(Record):
    """A quote with the text around it, or an accepted claim with its id as `uri`."""

    text: str
    uri: str
    title: str = ""
    context: str = ""


class Case(Record):
    """One thing to judge. `text` is only that thing; `note` is what code has to add.

    | kind | text | evidence |
    |---|---|---|
    | finding | the claim, then its table cells | its quotes and cited findings |
    | action | the tool's name and arguments | |
    | proposal | a subgoal's task, or a follow-up | |
    | blocker | the blocker | |
    | subgoal_done | its `done_when` or task, or the executor's `nothing_found` | accepted work |
    | criterion | the criterion | accepted work |
    | sentence | a sentence of the report | the findings that it cites |
    """

    kind: CaseKind
    goal: Goal
    subgoal: Subgoal | None = None
    text: str
    evidence: list[Evidence] = []
    note: str = ""


class Verdict(Record):
    """A ruling. A refusal with no `reason` takes the usual code for its kind of case."""

    ok: bool
    reason: Reason | None = None
    why: str = ""

    def __init__(self, ok: bool, reason: Reason | None = None, why: str = "") -> None:
        super().__init__(ok=ok, reason=reason, why=why)
