"""Answering a further question from the evidence of a run that has ended."""

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Accepted, Citation, stated
from oncourse.records.record import Record
from oncourse.records.usage import Usage
from oncourse.report.citations import Citations
from oncourse.report.labels import Labels
from oncourse.report.listing import cited
from oncourse.report.writer import Writer
from oncourse.text.bounded import paragraphs
from oncourse.text.passages import best

_NEAREST = 5
_NO_ANSWER = "The run's evidence does not answer that."
_NO_MODEL = "With no model to answer, these are the findings that share most words with it:"


class RunAnswer(Record):
    """What `Run.ask` returns. `str(answer)` is its text.

    Attributes:
        text: The answer in Markdown, with `[1]` marks and its references.
        quotes: What the marks stand for, from `[1]` on.
        findings: The findings that it cites.
        usage: What its model calls cost. It is not added to the run's.
    """

    text: str
    quotes: list[Citation]
    findings: list[Accepted]
    usage: Usage

    def __str__(self) -> str:
        return self.text


async def follow_up(
    plan: PlanState, question: str, writer: Writer | None, citations: Citations | None = None
) -> RunAnswer:
    findings, citations = plan.findings_for(), citations or Citations(plan, Labels())
    if writer and findings:
        checked, _ = await writer.follow_up(question)
        body = citations.markdown(checked.elements)
    else:
        nearest = [findings[n] for n in best(question, [*map(stated, findings)], _NEAREST)]
        listed = "\n".join(f"- {cited(each, citations)}" for each in nearest)
        body = listed and paragraphs(_NO_MODEL, listed)
    references = "\n".join(citations.references())
    return RunAnswer(
        text=paragraphs(body, "## Sources", references) if references else _NO_ANSWER,
        quotes=citations.quotes,
        findings=[each for each in findings if each.id in citations.findings],
        usage=writer.journal.ledger.state.spent if writer else Usage(),
    )
