"""Checks one part of a report, whoever wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass

from oncourse.journal.journal import Journal
from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Rejected
from oncourse.records.case import Rule
from oncourse.records.draft import CheckedText, Element, Sentence
from oncourse.report import background
from oncourse.report.checking import Repair, Slot, StatementChecker, kept
from oncourse.report.material import Material, marks_of
from oncourse.report.rendering import line_of
from oncourse.text.bounded import line
from oncourse.text.markdown import inline

Checked = tuple[CheckedText, list[Rejected]]

# The facts that analysis is held against: a byte for each token of the judge's context, up to this.
_FACT_BYTES = 24_000


@dataclass(frozen=True)
class TextChecker:
    """Checks text that cites this `material`.

    Attributes:
        narrow: Whether to cut each quote to the sentences that its statement needs.
        falls_back: Whether a refused sentence gives way to the claims that it cited.
    """

    plan: PlanState
    journal: Journal
    rule: Rule
    material: Material
    repair: Repair | None = None
    narrow: bool = True
    falls_back: bool = False

    async def check(
        self, name: str, heading: str, elements: list[Element], earlier: Sequence[CheckedText]
    ) -> Checked:
        """What stands of the elements and their heading. Analysis may rest on `earlier` parts."""
        places, parser = self.material.places, self.material.parser
        for element in elements:
            element.sentences[:] = [places.settle(s, self.narrow) for s in element.sentences]
        titled = parser.elements(f"# {line(heading, 300)}") if elements and heading else []
        if (
            titled
            and elements[0].kind == "heading"
            and elements[0].sentences == titled[0].sentences
        ):
            del elements[0]
        facts = [[s for s in each.sentences if s.marks] for each in earlier]
        known = background.for_judge(self.plan, self.journal.today())
        room = min(self.plan.setup.windows.get("judge", _FACT_BYTES), _FACT_BYTES)
        checker = StatementChecker(self.plan, self.rule, known, facts, room)
        slots, refused = await checker.check(f"{name}.judge", [*titled, *elements], self.repair)
        if self.falls_back:
            for slot, rejected in refused:
                slot.sentences = self._claims(rejected, slots)
        title = " ".join(line_of(s, lambda *_: "") for s in slots[0].sentences) if titled else ""
        text = CheckedText(
            heading=title,
            elements=kept(slots[len(titled) :]),
            lost_rows=any(slot.header and not slot.sentences for slot in slots),
        )
        return text, [rejected for _, rejected in refused]

    def _claims(self, rejected: Rejected, slots: Sequence[Slot]) -> list[Sentence]:
        said = {sentence.plain for slot in slots for sentence in slot.sentences}
        findings = (self.plan.findings[str(name)] for name in rejected.evidence)
        return [
            Sentence(parts=[inline(f.claim), *marks_of(self.plan, [f], f.claim)], plain=f.claim)
            for f in findings
            if f.claim not in said
        ]
