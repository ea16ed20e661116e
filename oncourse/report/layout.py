"""The report: the answer, what is missing, a section for each criterion, the table, the quotes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from oncourse.ledger.plan_state import PlanState, SubgoalRecord
from oncourse.records.artifact import Accepted
from oncourse.records.memory import Review
from oncourse.report.changes import changes
from oncourse.report.citations import Citations
from oncourse.report.drift_summary import drift_lines
from oncourse.report.table import Row, Table
from oncourse.report.writer import Sentence, Writer
from oncourse.text.bounded import count, line
from oncourse.text.cells import NOT_REPORTED, states
from oncourse.text.markdown import inline

_OFFLINE = (
    "This is an evidence brief, made offline with no language model: passages that match each "
    "question, word for word."
)
_OFFLINE_TABLE = (
    "This was made offline with no language model. A cell is filled only from a line that starts "
    "with its column's name and a colon; to read values from prose, run it with a model."
)
_JUDGED = {
    "offline": " Whether the criteria are met was judged by word overlap alone.",
    "embedding": " Whether the criteria are met was judged by shared words and embeddings alone.",
}
# The table has a note for every row, so the list of what is missing need only give the first.
_ROWS_NAMED = 10


@dataclass(frozen=True)
class ReportText:
    """A writer's checked sentences: the answer, and those for each criterion by its id."""

    answer: list[Sentence] = field(default_factory=list)
    sections: dict[int, list[Sentence]] = field(default_factory=dict)


async def write_prose(plan: PlanState, writer: Writer) -> ReportText:
    sections: dict[int, list[Sentence]] = {}
    if len(plan.criteria) > 1:
        for name, text in zip(plan.criteria, plan.goal.criteria, strict=True):
            sections[name] = await writer.answer(f"section{name}", text, plan.findings_for(name))
    if sections and not writer.model.profile.joins_answers:
        return ReportText(sections=sections)
    cited = {f.id: f for each in sections.values() for sentence in each for f in sentence.findings}
    chosen = list(cited.values()) or plan.findings_for()
    return ReportText(await writer.answer("answer", plan.goal.objective, chosen), sections)


def is_complete(plan: PlanState) -> bool:
    return plan.assessed and all(each.met for each in plan.assessment) and Table(plan).complete


def lay_out(plan: PlanState, prose: ReportText) -> str:
    """The report in Markdown, from gated text and the plan alone."""
    return "".join(in_pieces(plan, prose))


def in_pieces(plan: PlanState, prose: ReportText, review: Review | None = None) -> Iterator[str]:
    """The same, a paragraph at a time. As one string, a single emoji makes it four times larger."""
    page = _Layout(plan)
    offline = _OFFLINE_TABLE if plan.goal.columns else _OFFLINE
    offline += _JUDGED.get(plan.setup.roles.get("judge", ""), "")
    yield f"# {inline(plan.goal.objective)}"
    parts = [
        page.standing(),
        offline if plan.setup.roles.get("executor") == "offline" else "",
        changes(review, page.citations, is_complete(plan)) if review else "",
        "## Answer",
        " ".join(map(page.cite, prose.answer)) or page.leading_findings(),
        _listed("## What is missing", page.missing()),
        *page.sections(prose),
        _listed("## Files", page.files()),
        *page.tabled(),
        _listed("## Drift", (f"- {inline(text)}" for text in drift_lines(plan))),
    ]
    for part in filter(None, chain(parts, page.citations.listed())):
        yield from ("\n\n", part)
    yield "\n"


def _listed(heading: str, lines: Iterator[str]) -> str:
    body = "\n".join(lines)
    return body and f"{heading}\n\n{body}"


class _Layout:
    """The parts of one report, to be taken in their order."""

    def __init__(self, plan: PlanState) -> None:
        self.plan = plan
        self.table = Table(plan)
        self.citations = Citations(plan)
        self.states = {each.criterion: each for each in plan.assessment} if plan.assessed else {}
        self.criteria = list(enumerate(zip(plan.criteria, plan.goal.criteria, strict=True), 1))

    def standing(self) -> str:
        total, met = len(self.criteria), sum(state.met for state in self.states.values())
        if not self.states:
            return "**Unfinished.** This is the accepted work so far; it has not been assessed."
        word = "Completed" if is_complete(self.plan) else "Incomplete"
        table = "" if self.table.complete else " The table is not full."
        noun = "criterion" if total == 1 else "criteria"
        return f"**{word}.** {met} of {total} {noun} met.{table}"

    def cite(self, sentence: Sentence) -> str:
        return f"{inline(sentence.text)} {self.citations.marks(f.id for f in sentence.findings)}"

    def leading_findings(self) -> str:
        """With no writer: for each criterion, its conclusion or else its first finding."""
        lines, used = [], set[str]()
        for number, (name, text) in self.criteria:
            serving = self.plan.findings_for(name)
            findings = [finding for finding in serving if finding.id not in self.table.findings]
            fresh = [finding for finding in findings if finding.id not in used] or findings
            state = self.states.get(name)
            if not serving:
                made = self._made(name)
                more = f" And {count(len(made) - 1, 'more subgoal')}." if made[1:] else ""
                searched = any(e.results[-1].nothing_found for e in self._entries(name))
                empty = "A search found nothing." if searched else "No evidence was accepted."
                answer = made[-1] + more if made else empty
            elif not findings:
                answer = f"See the table below. {self._tally()}"
            elif state and not state.met and not state.gaps:
                answer = "Not answered: the evidence found falls short."
            else:
                built = [f for f in fresh if any(isinstance(item, str) for item in f.evidence)]
                # Of work built on other work, the subgoal that came last has the conclusion.
                lead = next((f for f in built if f.subgoal == built[-1].subgoal), fresh[0])
                used.add(lead.id)
                answer = self.cite(Sentence(line(lead.claim, 600), [lead]))
                answer = f"In part: {answer}" if state and not state.met else answer
            alone = len(self.criteria) == 1
            lines.append(answer if alone else f"{number}. **{inline(text)}**  \n   {answer}")
        return "\n".join(lines)

    def sections(self, prose: ReportText) -> Iterator[str]:
        listed = set(self.table.findings)
        for number, (name, text) in self.criteria:
            findings = self.plan.findings_for(name)
            in_table = sum(finding.id in self.table.findings for finding in findings)
            searched = [e for e in self._entries(name) if e.results[-1].nothing_found]
            written, made = prose.sections.get(name, []), self._made(name)
            if in_table and in_table == len(findings) and not (written or searched or made):
                continue
            yield f"## {number}. {inline(text)}" if self.plan.goal.done_when else "## Findings"
            if name in self.states and not self.states[name].met:
                yield "**Not met.**"
            yield " ".join(map(self.cite, written))
            new = [finding for finding in findings if finding.id not in listed]
            listed.update(finding.id for finding in new)
            yield self._bullets(new)
            if above := len(findings) - len(new) - in_table:
                yield f"It {'also ' if new else ''}rests on {count(above, 'finding')} listed above."
            if in_table:
                yield f"It {'also ' if new or above else ''}rests on the table below."
            yield "\n".join(f"- {text}" for text in made)
            yield "\n".join(f"- Nothing was found for: {_task(entry)}" for entry in searched)
            if not (findings or made or searched):
                yield "No evidence was accepted."
        if rest := [each for each in self.plan.findings_for() if each.id not in listed]:
            yield f"## Findings for earlier versions of the goal\n\n{self._bullets(rest)}"

    def _entries(self, criterion: int) -> list[SubgoalRecord]:
        entries = self.plan.entries.values()
        return [e for e in entries if e.status == "done" and e.results and e.serves(criterion)]

    def _made(self, criterion: int) -> list[str]:
        """A line for each done subgoal whose work is not findings, but files or a change."""
        lines = []
        for entry in self._entries(criterion):
            result = entry.results[-1]
            if (result.files or result.verified) and not self.plan.findings_of(entry):
                done = "Done, and verified by a command" if result.verified else "Done"
                lines.append(f"{done}: {_task(entry).rstrip('.')}.")
        return lines

    def _bullets(self, findings: Sequence[Accepted]) -> str:
        lines = (f"- {self.cite(Sentence(_with_cells(each), [each]))}" for each in findings)
        return "\n".join(dict.fromkeys(lines))

    def files(self) -> Iterator[str]:
        results = (result for entry in self.plan.entries.values() for result in entry.results)
        for name in dict.fromkeys(name for result in results for name in result.files):
            yield f"- {inline(f'workspace/{name}')}"

    def missing(self) -> Iterator[str]:
        named: dict[str, None] = {}
        for number, (name, text) in self.criteria:
            if (state := self.states.get(name)) and not state.met:
                named |= dict.fromkeys(state.gaps)
                why = inline(line(state.why, 300).rstrip("."))
                why = why[:1].lower() + why[1:] if why[1:2].islower() else why
                yield f"- Evidence is missing for criterion {number}, “{inline(text)}”: {why}."
        rows = self.table.open_rows
        if self.table.columns and not self.table.findings:
            yield "- No cell of the table was filled."
        for row in rows[:_ROWS_NAMED]:
            lacks = f"The row for {row.item} has no {', '.join(row.empty)}"
            yield f"- {inline(f'{lacks} ({self.table.note(row)})')}."
        if rest := rows[_ROWS_NAMED:]:
            yield f"- The table marks {count(len(rest), 'more row')} with empty cells."
        in_rows = {entry.id for row in rows for entry in row.entries}
        for entry in (self.plan.entries[name] for name in named if name not in in_rows):
            how = (
                f"failed after {count(entry.attempt, 'attempt')} ({inline(entry.failure)})"
                if entry.status == "failed"
                else f"never ran, because {inline(entry.why)}"
            )
            yield f"- Subgoal {inline(entry.id)} {how}: {_task(entry)}"
        items = {row.item for row in rows}
        for uri, why in self.plan.skipped.items():
            if uri not in items:
                yield f"- The source {inline(uri)} was skipped: {inline(why)}."

    def _tally(self) -> str:
        rows = self.table.rows
        cells = [values for row in rows for values in row.cells.values()]
        absent = sum(values[0].text == NOT_REPORTED for values in cells if values)
        kinds = {
            "filled": sum(map(bool, cells)) - absent,
            NOT_REPORTED: absent,
            "empty": sum(not values for values in cells),
        }
        tally = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number)
        text = f"It has {count(len(rows), 'row')} and {count(len(cells), 'cell')}: {tally}."
        if conflicts := sum(len(row.conflicts) for row in rows):
            text += f" Findings disagree on {count(conflicts, 'cell')}, where each value is shown."
        return text

    def tabled(self) -> Iterator[str]:
        table = self.table
        if table.rows:
            notes = [table.note(row) for row in table.rows]
            headings = table.headings("note") if any(notes) else table.headings()
            lines = [[*map(inline, headings)], ["---"] * len(headings)]
            for row, note in zip(table.rows, notes, strict=True):
                lines.append([*self._cells(row), inline(note)][: len(headings)])
            yield f"## Table\n\n{self._tally()}"
            yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        if table.strays:
            names = ", ".join(f"{name} ({number:,})" for name, number in table.strays.items())
            yield (
                "Cells for columns that the goal does not name are left out of the table, and are "
                f"in the export of findings: {inline(line(names, 600))}."
            )

    def _cells(self, row: Row) -> Iterator[str]:
        yield inline(row.item)
        for values in row.cells.values():
            cited = (f"{inline(v.text)} {self.citations.marks(v.evidence)}" for v in values)
            yield " *or* ".join(cited) or "—"


def _with_cells(finding: Accepted) -> str:
    """A claim, with those of its cells that it does not already say."""
    cells = [f"{n}: {v}" for n, v in finding.fields.items() if not states([finding.claim], v)]
    return f"{finding.claim} ({'; '.join(cells)})" if cells else finding.claim


def _task(entry: SubgoalRecord) -> str:
    return inline(line(entry.spec.task, 200))
