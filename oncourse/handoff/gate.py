"""The gate: what an attempt delivered, cut down to what may be merged."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from oncourse.handoff.checks.cell_checker import CellChecker, note_on, unfilled
from oncourse.handoff.checks.evidence_index import EvidenceIndex, Located, NotLocated
from oncourse.handoff.claims.statement import Grade
from oncourse.handoff.judges.batched_judge import BatchedJudge
from oncourse.handoff.judges.judge_chain import JudgeChain
from oncourse.handoff.judges.model_judge import ModelJudge
from oncourse.journal.journal import Journal
from oncourse.journal.outputs import Reading
from oncourse.records.artifact import Accepted, Finding, Rejected, stated
from oncourse.records.case import Case, CaseKind, Evidence, Verdict
from oncourse.records.goal import Goal
from oncourse.records.result import Delivery, Result
from oncourse.records.subgoal import Subgoal
from oncourse.text.bounded import clip, count, line
from oncourse.text.cells import NOT_REPORTED, states

_FILE_EXCERPT = 2_000
# A command can pass the tests by deleting them, so the judge still sees what it changed.
_PASSED = (
    "Its `verify` command passed, which shows that it is done. Refuse only if the changes break a "
    "constraint, leave the subgoal, or weaken that check."
)


@dataclass(frozen=True)
class Gate:
    """The gate for one attempt. `standing` has the findings that it cites or its subgoal has."""

    judges: JudgeChain
    journal: Journal
    goal: Goal
    goal_version: int
    subgoal: Subgoal
    readings: Sequence[Reading]
    standing: Mapping[str, Accepted]
    # How many ids the subgoal's findings have used, withdrawn ones included.
    numbered: int
    # The names of what the attempt itself wrote, to say why it cannot be quoted.
    own: Collection[str] = ()

    async def rule(self, delivery: Delivery) -> Result:
        """Rule on each part of a delivery, cheapest check first."""
        judge, gate = self.judges.judge, self
        if isinstance(judge, ModelJudge) and _only_findings(delivery):
            earlier = list(map(Evidence.of, self._earlier()))
            judge = BatchedJudge(judge.model, self._case("subgoal_done", self._wanted, earlier))
            gate = replace(self, judges=replace(self.judges, judge=judge))
        return await gate._rule(delivery)

    @property
    def _wanted(self) -> str:
        return self.subgoal.done_when or self.subgoal.task

    async def _rule(self, delivery: Delivery) -> Result:
        artifact = delivery.artifact
        accepted, rejected = await self.findings(artifact.findings)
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

    async def findings(self, findings: list[Finding]) -> tuple[list[Accepted], list[Rejected]]:
        """Those that may be merged, and what was refused of the rest."""
        index = EvidenceIndex(self.readings, self.standing, self.own)
        infers = self.judges.judge.weighs >= Grade.SWAPPED
        checker = CellChecker(self.goal.columns, self.subgoal, self.readings, infers)
        drafts = [self._checked(checker.anchored(finding), index, checker) for finding in findings]
        whole = [draft for draft in drafts if draft.claim]
        cases = [self._whole(draft) for draft in whole]
        for draft, verdict in zip(whole, await self._ask("findings", cases), strict=True):
            if not verdict.ok:
                draft.refuse_claim(verdict)
        await self._cells_alone([draft for draft in drafts if not draft.claim])
        accepted: list[Accepted] = []
        seen = {stated(finding) for finding in self._earlier()}
        for draft in drafts:
            if not (draft.claim or draft.cells):
                continue
            finding = Accepted(
                id=f"{self.subgoal.id}#{self.numbered + len(accepted) + 1}",
                subgoal=self.subgoal.id,
                claim=draft.claim or checker.claim(draft.cells),
                evidence=draft.traced.cited,
                fields=draft.cells,
            )
            if stated(finding) not in seen:
                seen.add(stated(finding))
                accepted.append(finding)
        return accepted, [
            self._refusal(*refusal).model_copy(update={"evidence": draft.given.evidence})
            for draft in drafts
            for refusal in draft.refusals
        ]

    def _checked(self, finding: Finding, index: EvidenceIndex, checker: CellChecker) -> "_Draft":
        """A finding after its quotes and cells are traced to their sources."""
        traced, untraced = index.trace(finding), None
        if isinstance(traced, NotLocated):
            untraced = Verdict(False, "no_evidence", traced.why)
            traced = _real_part(finding, index)
        checked = checker.sift(finding.fields if traced.cited else {}, traced.shown)
        draft = _Draft(finding, traced, finding.claim, checked.kept)
        for name, (value, why) in checked.refused.items():
            draft.refusals.append((f"{name}: {value}", Verdict(False, "unsupported", why), "cell"))
        if untraced:
            draft.refuse_claim(untraced)
        elif any(states([finding.claim], value) for value, _ in checked.refused.values()):
            # A refused value must not get through in the claim's words.
            draft.claim = ""
        return draft

    def _whole(self, draft: "_Draft") -> Case:
        text = stated(draft.given.model_copy(update={"fields": draft.cells}))
        return self._case("finding", text, draft.traced.shown, note_on(draft.cells))

    async def _cells_alone(self, drafts: Sequence["_Draft"]) -> None:
        """Rule one by one on the cells of findings that did not stand whole."""
        cells = [(draft, name, value) for draft in drafts for name, value in draft.cells.items()]
        cases = [
            self._case("finding", f"{name}: {value}", draft.traced.shown, note_on({name: value}))
            for draft, name, value in cells
        ]
        verdicts = await self._ask("cells", cases)
        for (draft, name, _), case, verdict in zip(cells, cases, verdicts, strict=True):
            if not verdict.ok:
                del draft.cells[name]
                draft.refusals.append((case.text, verdict, "cell"))

    async def _done(self, delivery: Delivery, result: Result) -> Result:
        """Add the ruling on whether the subgoal is done."""
        wanted = self._wanted
        work = [Evidence.of(finding) for finding in (*self._earlier(), *result.accepted)]
        work += [Evidence(text=text, uri="changes") for text in delivery.changes]
        for name, stored in () if delivery.changes else delivery.files.items():
            data = self.journal.ledger.store.data(stored)[: 4 * _FILE_EXCERPT]
            excerpt = clip(data.decode(errors="replace"), _FILE_EXCERPT)
            work.append(Evidence(text=f"The file {name}:\n{excerpt}", uri=name))
        # An executor that offers findings has not found nothing, even if all are refused.
        offered = work or delivery.artifact.findings
        nothing = None if offered else (delivery.artifact.nothing_found or "").strip()
        if delivery.missing_files:
            verdict = Verdict(False, why=f"it never wrote {', '.join(delivery.missing_files)}")
        elif delivery.verified and delivery.changes:
            (verdict,) = await self._ask(
                "done", [self._case("subgoal_done", wanted, work, _PASSED)]
            )
        elif delivery.verified is not None:
            why = f"`{self.subgoal.verify}` failed:\n{delivery.verify_output}"
            verdict, nothing = Verdict(delivery.verified, why=why), None
        elif work and (empty := self._empty_cells(delivery, result)):
            why = f'these cells are empty: {", ".join(empty)}. Quote each, or say "{NOT_REPORTED}"'
            verdict = Verdict(False, why=why)
        elif work:
            (verdict,) = await self._ask("done", [self._case("subgoal_done", wanted, work)])
        elif nothing and self.readings:
            case = self._case("subgoal_done", nothing, note=self._what_was_read())
            (verdict,) = await self._ask("done", [case])
        elif any(each.kind in ("finding", "cell") for each in result.rejected):
            # The refusals already say why.
            return result.model_copy(update={"failure": "not_done", "why": "nothing was accepted"})
        else:
            why = "it read nothing" if nothing else "it handed back nothing"
            if printed := delivery.printed.strip():
                # A command that lacks a permission may exit 0, and say why only in its output.
                why += f". It printed:\n{printed}"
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

    def _empty_cells(self, delivery: Delivery, result: Result) -> list[str]:
        offered = (name for finding in delivery.artifact.findings for name in finding.fields)
        filled = (name for each in (*self._earlier(), *result.accepted) for name in each.fields)
        return unfilled(self.goal.columns, self.subgoal, offered, filled)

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
        return await self.judges.rule(self.journal, name, cases)

    def _refusal(self, text: str, verdict: Verdict, kind: str) -> Rejected:
        return Rejected(
            claim=text,
            reason=verdict.reason or "not_done",
            why=verdict.why,
            subgoal=self.subgoal.id,
            kind=kind,
        )


@dataclass
class _Draft:
    """A finding on its way through the gate. `claim` and `cells` are what still stands of it."""

    given: Finding
    traced: Located
    claim: str
    cells: dict[str, str]
    refusals: list[tuple[str, Verdict, str]] = field(default_factory=list)

    def refuse_claim(self, verdict: Verdict) -> None:
        self.claim = ""
        # A cell can be true under a false claim, but not on goal under one that is off it.
        if verdict.reason not in ("no_evidence", "unsupported"):
            self.cells = {}
        text = self.given.claim if self.cells else stated(self.given)
        self.refusals.append((text, verdict, "finding"))


def _only_findings(delivery: Delivery) -> bool:
    """Whether its findings alone decide if the subgoal is done."""
    files = delivery.files or delivery.missing_files or delivery.changes
    return not (files or delivery.artifact.blocker) and delivery.verified is None


def _real_part(finding: Finding, index: EvidenceIndex) -> Located:
    """The evidence that holds, for the cells of a finding that also cites some that does not."""
    real = Located([], [])
    for item in dict.fromkeys(finding.evidence if finding.fields else ()):
        if isinstance(traced := index.trace(Finding(claim="cells", evidence=[item])), Located):
            real.cited.extend(traced.cited)
            real.shown.extend(traced.shown)
    return real
