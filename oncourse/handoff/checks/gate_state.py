"""The state that the gate's checks share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oncourse.handoff.checks.evidence_index import Located
from oncourse.handoff.judges.judge_chain import JudgeChain
from oncourse.journal.journal import Journal
from oncourse.journal.outputs import Reading
from oncourse.records.artifact import Accepted, Finding, Quote, Rejected
from oncourse.records.case import Case, CaseKind, Evidence, Verdict
from oncourse.records.events import ToolCalled
from oncourse.records.goal import Goal
from oncourse.records.result import Delivery, Result
from oncourse.records.subgoal import Subgoal


@dataclass
class Draft:
    """A finding on its way through the gate.

    Attributes:
        verdict: The ruling on its claim.
        claim: The claim, or "" once it cannot be merged.
        cells: The cells whose values code found in the evidence.
        unstated: The other cells, each with its value and why code refused it.
        refused_cells: The verdict on each of `cells` that the judges refused.
    """

    finding: Finding
    evidence: Located
    verdict: Verdict
    claim: str
    cells: dict[str, str] = field(default_factory=dict)
    unstated: dict[str, tuple[str, str]] = field(default_factory=dict)
    refused_cells: dict[str, Verdict] = field(default_factory=dict)


@dataclass
class GateState:
    """One attempt's delivery, what it is checked against, and the verdicts so far.

    Attributes:
        result: What has been accepted and refused. It starts with only the goal's version.
        standing: The accepted findings that the delivery cites or its subgoal has.
        earlier_gaps: The accepted gaps of the subgoal's earlier attempts.
        numbered: How many ids the subgoal's findings have used, withdrawn ones included.
        own: The names of what the attempt itself wrote, to say why it cannot be quoted.
        receipts: Those of the subgoal's effects, up to this delivery.
    """

    judges: JudgeChain
    journal: Journal
    goal: Goal
    subgoal: Subgoal
    delivery: Delivery
    readings: Sequence[Reading]
    result: Result
    standing: Mapping[str, Accepted] = field(default_factory=dict)
    earlier_gaps: Sequence[str] = ()
    numbered: int = 0
    own: Collection[str] = ()
    receipts: Sequence[ToolCalled] = ()
    drafts: list[Draft] = field(default_factory=list)

    @property
    def accepted(self) -> list[Accepted]:
        """The subgoal's accepted findings: those of earlier attempts, then those of this one."""
        earlier = (each for each in self.standing.values() if each.subgoal == self.subgoal.id)
        return [*earlier, *self.result.accepted]

    @property
    def gaps(self) -> list[str]:
        """The subgoal's accepted gaps, in the same order."""
        return [*self.earlier_gaps, *self.result.gaps]

    def case(
        self, kind: CaseKind, text: str, evidence: Sequence[Evidence] = (), note: str = ""
    ) -> Case:
        goal, subgoal, shown = self.goal, self.subgoal, list(evidence)
        return Case(kind=kind, goal=goal, subgoal=subgoal, text=text, evidence=shown, note=note)

    async def ask(self, name: str, cases: Sequence[Case]) -> list[Verdict]:
        """The judges' verdicts. `name` is part of the stored key of each call that they make."""
        return await self.judges.rule(self.journal, name, cases)

    def update(self, **fields: Any) -> None:
        self.result = self.result.model_copy(update=fields)

    def refuse(
        self, kind: str, text: str, verdict: Verdict, evidence: Sequence[Quote | str] = ()
    ) -> None:
        refusal = Rejected(
            claim=text,
            reason=verdict.reason or "not_done",
            why=verdict.why,
            subgoal=self.subgoal.id,
            kind=kind,
            evidence=list(evidence),
        )
        self.result.rejected.append(refusal)
