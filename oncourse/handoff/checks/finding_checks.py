"""The gate's checks on findings: their quotes, their table cells and their claims."""

from collections.abc import Iterator

from oncourse.handoff.checks.cell_checker import CellChecker, note_on
from oncourse.handoff.checks.copied_rows import with_cells_apart
from oncourse.handoff.checks.evidence_index import EvidenceIndex
from oncourse.handoff.checks.gap_checks import gap_cases, record_gaps
from oncourse.handoff.checks.gate_state import Draft, GateState
from oncourse.handoff.claims.statement import Grade
from oncourse.records.artifact import Accepted, Citation, stated
from oncourse.records.case import Verdict
from oncourse.system.threads import in_thread
from oncourse.text.cells import states


async def quotes_are_in_sources(state: GateState) -> None:
    """Each quote is in its source, which this attempt read. Each cited finding is accepted."""
    # In a thread, since a quote that is not in a long text takes seconds to miss.
    state.drafts += await in_thread(list, _drafts(state))


def _drafts(state: GateState) -> Iterator[Draft]:
    index = EvidenceIndex(state.readings, state.standing, state.own)
    for finding in map(_cell_checker(state).anchored, state.delivery.artifact.findings):
        located = index.trace(finding)
        finding = with_cells_apart(finding, located.cited)
        draft = Draft(finding, located, Verdict(True), finding.claim)
        if located.problem:
            draft.claim, draft.verdict = "", Verdict(False, "no_evidence", located.problem)
        yield draft


async def cell_values_are_in_quotes(state: GateState) -> None:
    """Each table cell's value is in the evidence of its own finding."""
    checker = _cell_checker(state)
    for draft in state.drafts:
        if draft.evidence.cited:
            draft.cells, draft.unstated = checker.sift(draft.finding.fields, draft.evidence.shown)
        # A refused value must not get through in the claim's words.
        if any(states([draft.claim], value) for value, _ in draft.unstated.values()):
            draft.claim = ""


async def claims_and_gaps_hold(state: GateState) -> None:
    """Each claim is fully supported, each gap follows a fair search, and both are on goal."""
    drafts, cases = [draft for draft in state.drafts if draft.claim], []
    for draft in drafts:
        text = stated(draft.finding.model_copy(update={"fields": draft.cells}))
        cases.append(state.case("finding", text, draft.evidence.shown, note_on(draft.cells)))
    gaps = gap_cases(state)
    verdicts = await state.ask("findings", [*cases, *gaps])
    record_gaps(state, gaps, verdicts[len(cases) :])
    for draft, verdict in zip(drafts, verdicts[: len(cases)], strict=True):
        if not verdict.ok:
            draft.claim, draft.verdict = "", verdict
            # A false claim can still have true cells, but an off-goal claim has no on-goal cells.
            if verdict.reason not in ("no_evidence", "unsupported"):
                draft.cells = {}


async def remaining_cells_hold(state: GateState) -> None:
    """Judge each cell on its own, for a finding whose claim was refused."""
    cells = [(d, *cell) for d in state.drafts if not d.claim for cell in d.cells.items()]
    cases = [
        state.case("finding", f"{name}: {value}", draft.evidence.shown, note_on({name: value}))
        for draft, name, value in cells
    ]
    for (draft, name, _), verdict in zip(cells, await state.ask("cells", cases), strict=True):
        if not verdict.ok:
            draft.refused_cells[name] = verdict


async def findings_are_new(state: GateState) -> None:
    """Accept what is left of each finding, unless the subgoal has it already."""
    seen, accepted = set(map(_identity, state.accepted)), state.result.accepted
    for draft in state.drafts:
        _record_refusals(state, draft)
        cells = {name: v for name, v in draft.cells.items() if name not in draft.refused_cells}
        finding = Accepted(
            id=f"{state.subgoal.id}#{state.numbered + len(accepted) + 1}",
            subgoal=state.subgoal.id,
            claim=draft.claim or _cell_checker(state).claim(cells),
            evidence=draft.evidence.cited,
            fields=cells,
        )
        if (draft.claim or cells) and _identity(finding) not in seen:
            seen.add(_identity(finding))
            accepted.append(finding)


def _identity(finding: Accepted) -> tuple[str, frozenset[str]]:
    """The same cells from another document are another row, and so no repeat."""
    uris = (each.uri for each in finding.evidence if isinstance(each, Citation))
    return stated(finding), frozenset(uris if finding.fields else ())


def _record_refusals(state: GateState, draft: Draft) -> None:
    given = draft.finding
    for name, (value, why) in draft.unstated.items():
        state.refuse("cell", f"{name}: {value}", Verdict(False, "unsupported", why), given.evidence)
    if not draft.verdict.ok:
        text = given.claim if draft.cells else stated(given)
        state.refuse("finding", text, draft.verdict, given.evidence)
    for name, verdict in draft.refused_cells.items():
        state.refuse("cell", f"{name}: {draft.cells[name]}", verdict, given.evidence)


def _cell_checker(state: GateState) -> CellChecker:
    infers = state.judges.judge.weighs >= Grade.SWAPPED
    return CellChecker(state.goal.columns, state.subgoal, state.readings, infers)
