"""The gate: what an attempt delivered, cut down to what may be merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oncourse.calls.journal import Journal
from oncourse.calls.outputs import Reading
from oncourse.handoff import numbers
from oncourse.handoff.evidence import Shelf, Traced, Untraced
from oncourse.handoff.panel import Panel
from oncourse.records.artifact import Accepted, Finding, Rejected, stated
from oncourse.records.bounded import clip, count, line
from oncourse.records.case import Case, CaseKind, Evidence, Verdict
from oncourse.records.goal import Goal
from oncourse.records.result import Delivery, Result
from oncourse.records.subgoal import Subgoal

_FILE_EXCERPT = 2_000


@dataclass(frozen=True)
class Gate:
    """The gate for one attempt. `standing` has the findings that it cites or its subgoal has."""

    panel: Panel
    journal: Journal
    goal: Goal
    goal_version: int
    subgoal: Subgoal
    readings: Sequence[Reading]
    standing: Mapping[str, Accepted]
    # How many ids the subgoal's findings have used, withdrawn ones included.
    numbered: int

    async def rule(self, delivery: Delivery) -> Result:
        """Rule on each part of a delivery, cheapest check first."""
        artifact = delivery.artifact
        accepted, rejected = await self._findings(artifact.findings)
        asides = [self._case("proposal", text) for text in artifact.follow_ups if text.strip()]
        if artifact.blocker and artifact.blocker.strip():
            asides.append(self._case("blocker", artifact.blocker))
        passed: list[Case] = []
        for case, verdict in zip(asides, await self._ask("asides", asides), strict=True):
            if verdict.ok:
                passed.append(case)
            else:
                rejected.append(self._refusal(case.text, verdict, case.kind))
        blocker = next((case.text for case in passed if case.kind == "blocker"), None)
        result = Result(
            goal_version=self.goal_version,
            accepted=accepted,
            rejected=rejected,
            follow_ups=[case.text for case in passed if case.kind == "proposal"],
            blocker=blocker,
        )
        if blocker:
            return result.model_copy(update={"failure": "blocked", "why": blocker})
        return await self._done(delivery, result)

    async def _findings(self, findings: list[Finding]) -> tuple[list[Accepted], list[Rejected]]:
        shelf = Shelf(self.readings, self.standing)
        verdicts: dict[int, Verdict] = {}
        cases: dict[int, tuple[Case, Traced]] = {}
        for n, finding in enumerate(findings):
            traced = shelf.trace(finding)
            if isinstance(traced, Untraced):
                verdicts[n] = Verdict(False, "no_evidence", traced.why)
                continue
            case = self._case("finding", stated(finding), traced.shown)
            if doubt := numbers.doubt(case):
                if doubt.altered or not self.panel.judge.weighs_doubts:
                    verdicts[n] = Verdict(False, "unsupported", doubt.why)
                    continue
                case = case.model_copy(update={"note": f"Code found that {doubt.why}."})
            cases[n] = case, traced
        ruled = await self._ask("findings", [case for case, _ in cases.values()])
        verdicts |= zip(cases, ruled, strict=True)
        accepted: list[Accepted] = []
        rejected: list[Rejected] = []
        seen = {stated(finding) for finding in self._earlier()}
        for n, finding in enumerate(findings):
            if not verdicts[n].ok:
                refusal = self._refusal(stated(finding), verdicts[n], "finding")
                rejected.append(refusal.model_copy(update={"evidence": finding.evidence}))
            elif stated(finding) not in seen:
                seen.add(stated(finding))
                accepted.append(
                    Accepted(
                        id=f"{self.subgoal.id}#{self.numbered + len(accepted) + 1}",
                        subgoal=self.subgoal.id,
                        claim=finding.claim,
                        evidence=cases[n][1].cited,
                        fields=finding.fields,
                    )
                )
        return accepted, rejected

    async def _done(self, delivery: Delivery, result: Result) -> Result:
        """Add the ruling on whether the subgoal is done."""
        wanted = self.subgoal.done_when or self.subgoal.task
        work = [Evidence.of(finding) for finding in (*self._earlier(), *result.accepted)]
        for name, stored in delivery.files.items():
            data = self.journal.ledger.store.data(stored)[: 4 * _FILE_EXCERPT]
            excerpt = clip(data.decode(errors="replace"), _FILE_EXCERPT)
            work.append(Evidence(text=f"The file {name}:\n{excerpt}", uri=name))
        nothing = None if work else (delivery.artifact.nothing_found or "").strip()
        if delivery.missing_files:
            verdict = Verdict(False, why=f"it never wrote {', '.join(delivery.missing_files)}")
        elif delivery.verified is not None:
            why = f"`{self.subgoal.verify}` failed:\n{delivery.verify_output}"
            verdict, nothing = Verdict(delivery.verified, why=why), None
        elif work:
            (verdict,) = await self._ask("done", [self._case("subgoal_done", wanted, work)])
        elif nothing and self.readings:
            case = self._case("subgoal_done", nothing, note=self._what_was_read())
            (verdict,) = await self._ask("done", [case])
        elif any(each.kind == "finding" for each in result.rejected):
            # The refusals already say why.
            return result.model_copy(update={"failure": "not_done", "why": "nothing was accepted"})
        else:
            why = "it read nothing" if nothing else "it handed back nothing"
            verdict = Verdict(False, why=why)
        if verdict.ok:
            kept = {"files": delivery.files, "verified": bool(delivery.verified)}
            return result.model_copy(update=kept | {"nothing_found": nothing or None})
        refusal = self._refusal(wanted, verdict, "subgoal_done")
        return result.model_copy(
            update={
                "failure": "not_done",
                "why": verdict.why,
                "rejected": [*result.rejected, refusal],
            }
        )

    def _what_was_read(self) -> str:
        names = list(dict.fromkeys(reading.source.uri for reading in self.readings))
        calls = count(len({reading.call.key for reading in self.readings}), "tool call")
        return f"Nothing was found. It made {calls} and read: {line(', '.join(names), 1_000)}"

    def _earlier(self) -> list[Accepted]:
        return [each for each in self.standing.values() if each.subgoal == self.subgoal.id]

    def _case(
        self, kind: CaseKind, text: str, evidence: Sequence[Evidence] = (), note: str = ""
    ) -> Case:
        return Case(
            kind=kind,
            goal=self.goal,
            subgoal=self.subgoal,
            text=text,
            evidence=list(evidence),
            note=note,
        )

    async def _ask(self, name: str, cases: Sequence[Case]) -> list[Verdict]:
        return await self.panel.rule(self.journal, name, cases)

    def _refusal(self, text: str, verdict: Verdict, kind: str) -> Rejected:
        return Rejected(
            claim=text,
            reason=verdict.reason or "not_done",
            why=verdict.why,
            subgoal=self.subgoal.id,
            kind=kind,
        )
