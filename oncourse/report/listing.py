"""The parts of a report that code writes: lists of findings, the files and the goal's table."""

from collections import Counter
from collections.abc import Iterable, Iterator

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Accepted
from oncourse.records.result import Result, tally_of
from oncourse.report.citations import Citations
from oncourse.report.labels import Labels
from oncourse.report.table import Row, Table
from oncourse.report.tally import only_finds_passages
from oncourse.text.bounded import count, line
from oncourse.text.cells import NOT_REPORTED, states
from oncourse.text.markdown import inline


class Listing:
    """Take its parts in the report's order, since a finding is listed only once."""

    def __init__(self, plan: PlanState, labels: Labels, citations: Citations) -> None:
        self._plan, self._say, self._citations = plan, labels, citations
        self.table = Table(plan)
        self._listed = set(self.table.findings)
        self._states = {each.criterion: each for each in plan.assessment} if plan.assessed else {}

    def heading(self, criterion: int) -> str:
        plan = self._plan
        if not plan.goal.done_when:
            return self._say("Findings")
        number = plan.criteria.index(criterion)
        return f"{number + 1}. {inline(plan.goal.criteria[number])}"

    def answer(self) -> str:
        """For each criterion, its conclusion or else its first finding."""
        plan = self._plan
        if len(plan.criteria) == 1:
            return self._lead(plan.criteria[0])
        return "\n".join(
            f"{number}. **{inline(text)}**  \n   {self._lead(name)}"
            for number, (name, text) in enumerate(
                zip(plan.criteria, plan.goal.criteria, strict=True), 1
            )
        )

    def _lead(self, criterion: int) -> str:
        serving, state = self._plan.findings_for(criterion), self._states.get(criterion)
        findings = [finding for finding in serving if finding.id not in self.table.findings]
        if not serving:
            return self._without_findings(criterion)
        if not findings:
            return f"{self._say('See the table below.')} {self._tally()}"
        falls_short = state and not state.met and not state.gaps
        if falls_short and not only_finds_passages(self._plan):
            return self._say("Not answered: the evidence found falls short.")
        fresh = [finding for finding in findings if finding.id not in self._listed] or findings
        built = [each for each in fresh if any(isinstance(item, str) for item in each.evidence)]
        # Of work built on other work, the subgoal that came last has the conclusion.
        lead = next((each for each in built if each.subgoal == built[-1].subgoal), fresh[0])
        self._listed.add(lead.id)
        said = cited(lead, self._citations)
        if falls_short:
            return f"{self._say('Only a weak match, which may not answer it:')} {said}"
        return f"{self._say('In part:')} {said}" if state and not state.met else said

    def _without_findings(self, criterion: int) -> str:
        entries = self._plan.entries.values()
        done = [
            e.results[-1]
            for e in entries
            if e.status == "done" and e.merges and e.serves(criterion)
        ]
        if made := [each for each in done if each.files or each.verified or each.effects]:
            return _made(made)
        if any(result.nothing_found or result.gaps for result in done):
            return self._say("A search found nothing.")
        return self._say("No evidence was accepted.")

    def sections(self) -> Iterator[str]:
        """Each criterion's findings that the answer does not already give."""
        plan, say = self._plan, self._say
        for name in plan.criteria:
            if bullets := self.bullets(plan.findings_for(name)):
                yield f"## {self.heading(name)}"
                if name in self._states and not self._states[name].met:
                    yield f"**{say('Not met.')}** {say('This is what came nearest.')}"
                yield bullets
        if bullets := self.bullets(plan.findings_for()):
            yield from (f"## {say('Findings for earlier versions of the goal')}", bullets)

    def bullets(self, findings: Iterable[Accepted]) -> str:
        new = [finding for finding in findings if finding.id not in self._listed]
        self._listed.update(finding.id for finding in new)
        return "\n".join(dict.fromkeys(f"- {cited(finding, self._citations)}" for finding in new))

    def files(self) -> Iterator[str]:
        results = (result for entry in self._plan.entries.values() for result in entry.results)
        for name in dict.fromkeys(
            result.path_of(name) for result in results for name in result.files
        ):
            yield f"- {inline(f'workspace/{name}')}"

    def empty_rows(self) -> Iterator[str]:
        if self.table.columns and not self.table.findings:
            yield self._say("No cell of the table was filled.")
        for row in self.table.open_rows:
            cells = ", ".join(row.empty)
            said = self._say("The row for {item} has no {cells}", item=row.item, cells=cells)
            yield f"{said} ({inline(self._note(row))})."

    def table_lines(self) -> Iterator[str]:
        table, say = self.table, self._say
        self._citations.findings |= table.findings
        if table.rows:
            notes = [self._note(row) for row in table.rows]
            headings = table.headings("note") if any(notes) else table.headings()
            named = [inline(name) if name in table.columns else say(name) for name in headings]
            lines = [named, ["---"] * len(headings)]
            for row, note in zip(table.rows, notes, strict=True):
                lines.append([*self._cells(row), inline(note)][: len(headings)])
            yield f"## {say('Table')}\n\n{self._tally()}"
            yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        if table.strays:
            names = ", ".join(f"{name} ({number:,})" for name, number in table.strays.items())
            yield say(
                "Cells for columns that the goal does not name are left out of the table, and are "
                "in the export of findings: {names}.",
                names=line(names, 600),
            )

    def _note(self, row: Row) -> str:
        return self.table.note(row, codes=False, say=self._say.plain)

    def _tally(self) -> str:
        rows = self.table.rows
        cells = [values for row in rows for values in row.cells.values()]
        absent = sum(values[0].text == NOT_REPORTED for values in cells if values)
        kinds = {
            "filled": sum(map(bool, cells)) - absent,
            NOT_REPORTED: absent,
            "empty": sum(not values for values in cells),
        }
        say = self._say
        tally = ", ".join(say(f"{number:,} {kind}") for kind, number in kinds.items() if number)
        size = say(f"It has {count(len(rows), 'row')} and {count(len(cells), 'cell')}:")
        if conflicts := sum(len(row.conflicts) for row in rows):
            told = f"Findings disagree on {count(conflicts, 'cell')}, where each value is shown."
            return f"{size} {tally}. {say(told)}"
        return f"{size} {tally}."

    def _cells(self, row: Row) -> Iterator[str]:
        yield inline(row.item)
        for values in row.cells.values():
            marked = (
                f"{self._cell(v.text)} {self._citations.marks(v.evidence, v.text)}" for v in values
            )
            yield " *or* ".join(marked) or "—"

    def _cell(self, text: str) -> str:
        return self._say(text) if text == NOT_REPORTED else inline(text)


def _made(results: list[Result]) -> str:
    """For work that is not findings, but files, a change or effects."""
    verified = sum(result.verified for result in results)
    said = "Done, and verified by a command." if verified == len(results) else "Done."
    if effects := sum((Counter(result.effects) for result in results), Counter[str]()):
        said += f" It made {inline(tally_of(effects))}."
    return f"{said} See the files below." if any(result.files for result in results) else said


def cited(finding: Accepted, citations: Citations) -> str:
    """A finding's claim, with those of its cells that the claim does not already say."""
    cells = [f"{n}: {v}" for n, v in finding.fields.items() if not states([finding.claim], v)]
    said = f"{finding.claim} ({'; '.join(cells)})" if cells else finding.claim
    return f"{inline(said)} {citations.marks([finding.id], said)}"
