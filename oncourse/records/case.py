"""One question for a judge, and its answer."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from pydantic import BaseModel

from oncourse.records.artifact import Accepted, Citation, Reason, Scraped, stated
from oncourse.records.goal import Goal
from oncourse.records.record import Record
from oncourse.records.subgoal import Subgoal

CaseKind = Literal[
    "finding", "action", "proposal", "blocker", "subgoal_done", "criterion", "sentence"
]

# The note on a finding that is judged again, whose quotes no longer come with their context.
SUPPORT_CHECKED = "Its support was checked before. Rule on whether it fits the goal as it is now."


class Evidence(Record):
    """A quote with the text around it, or an accepted claim with its id as `uri`."""

    text: str
    uri: str
    title: str = ""
    context: str = ""

    @classmethod
    def of(cls, finding: Accepted) -> "Evidence":
        """An accepted finding as evidence for something else, with its quotes as context."""
        quotes = [each for each in finding.evidence if isinstance(each, Citation)]
        return cls(
            text=stated(finding),
            uri=finding.id,
            title="; ".join(dict.fromkeys(quote.title or quote.uri for quote in quotes)),
            context="\n".join(quote.text for quote in quotes),
        )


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
    why: Scraped = ""

    def __init__(self, ok: bool, reason: Reason | None = None, why: str = "") -> None:
        BaseModel.__init__(self, ok=ok, reason=reason, why=why)


# Rules on cases, given a name for the calls that it makes.
Rule = Callable[[str, Sequence[Case]], Awaitable[list[Verdict]]]
