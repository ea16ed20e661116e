"""`Case` and `Verdict`: one question for a judge, and its answer."""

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
# How the note on a gap starts. A function is given a gap as a `blocker`.
GAP_NOTE = "This is a gap: something that was looked for and not found."
# The `uri` of the evidence for a statement that cites nothing: the report's own facts.
REPORT = "report"


class Evidence(Record):
    """A quote or an accepted claim, as a judge is shown it.

    Attributes:
        text: Its words. In a CSV row, cells that could be read as one number are set apart.
        uri: The quote's source, or the finding's id.
        title: The source's title.
        context: The text around the quote, or the finding's quotes.
        header: The source's header fields, and the quote's table's header row, on one line.
        call: The tool call whose result it is, if it is no document's own text.
    """

    text: str
    uri: str
    title: str = ""
    context: str = ""
    header: str = ""
    call: str = ""

    @classmethod
    def of(cls, finding: Accepted) -> "Evidence":
        """An accepted `finding` as evidence for something else."""
        quotes = [each for each in finding.evidence if isinstance(each, Citation)]
        sources = {(quote.uri, quote.header) for quote in quotes}
        return cls(
            text=stated(finding),
            uri=finding.id,
            call="; ".join(dict.fromkeys(quote.call for quote in quotes if quote.call)),
            title="; ".join(dict.fromkeys(quote.title or quote.uri for quote in quotes)),
            context="\n".join(quote.cells_apart for quote in quotes),
            header=quotes[0].header if len(sources) == 1 else "",
        )


class Case(Record):
    """One thing for a judge or a check to rule on.

    | kind | text | evidence |
    |---|---|---|
    | finding | The claim, then its table cells | Its quotes and cited findings |
    | action | The tool's name and arguments | |
    | proposal | A subgoal's task, a follow-up, a step's note or a lesson | |
    | blocker | The blocker, a gap, or a lesson that tells of a failure | |
    | subgoal_done | Its `done_when` or task, or the executor's `nothing_found` | Accepted work |
    | criterion | The criterion | Accepted work |
    | sentence | A sentence of the report | The findings that it cites |

    Attributes:
        kind: See the table.
        goal: The `Goal` to hold it to.
        subgoal: Its `Subgoal`, if it has one.
        text: Only the thing itself.
        evidence: Each piece of `Evidence`.
        note: What code has to add, such as its doubts about a claim, or the search behind a gap.
        gaps: For a subgoal or a criterion with accepted work, its accepted gaps.

    Example:
        ```python
        from oncourse import Case, Verdict

        def no_blogs(case: Case) -> Verdict:
            return Verdict(not any("blog" in each.uri for each in case.evidence))
        ```
    """

    kind: CaseKind
    goal: Goal
    subgoal: Subgoal | None = None
    text: str
    evidence: list[Evidence] = []
    note: str = ""
    gaps: list[str] = []


def gap_case(goal: Goal, subgoal: Subgoal, text: str, note: str) -> Case:
    return Case(kind="blocker", goal=goal, subgoal=subgoal, text=text, note=f"{GAP_NOTE} {note}")


def is_gap(case: Case) -> bool:
    return case.kind == "blocker" and case.note.startswith(GAP_NOTE)


class Verdict(Record):
    """A ruling on a `Case`.

    Attributes:
        ok: Whether it passes.
        reason: A refusal's code, as in `Rejected`. By default it is "not_done" for a subgoal or a
            criterion, "unsupported" for a sentence, and otherwise "off_goal" from a judge and
            "constraint" from a check.
        why: The reason in words.

    Example:
        ```python
        from oncourse import Verdict

        verdict = Verdict(False, "constraint", "It is not peer-reviewed.")
        ```
    """

    ok: bool
    reason: Reason | None = None
    why: Scraped = ""

    def __init__(self, ok: bool, reason: Reason | None = None, why: str = "") -> None:
        BaseModel.__init__(self, ok=ok, reason=reason, why=why)


# Rules on cases, given a name for the calls that it makes.
Rule = Callable[[str, Sequence[Case]], Awaitable[list[Verdict]]]


def is_uncited(case: Case) -> bool:
    """Whether the case is a heading or analysis, checked against the report and not a source."""
    return case.kind == "sentence" and [item.uri for item in case.evidence] == [REPORT]
