"""The report: the answer, a section for each criterion, what is missing, and the evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from oncourse.ledger.board import Board, Entry
from oncourse.planner.markdown import inline, link
from oncourse.planner.writer import Sentence, Writer
from oncourse.records.artifact import Accepted, Citation
from oncourse.records.bounded import count, line, paragraphs

_OFFLINE = (
    "This is an evidence brief, made offline with no language model: passages that match each "
    "question, word for word. Whether they answer it was judged by word overlap alone."
)


@dataclass(frozen=True)
class Prose:
    """A writer's checked sentences: the answer, and those for each criterion by its id."""

    answer: list[Sentence] = field(default_factory=list)
    sections: dict[int, list[Sentence]] = field(default_factory=dict)


async def write_prose(board: Board, writer: Writer) -> Prose:
    sections: dict[int, list[Sentence]] = {}
    if len(board.criteria) > 1:
        for name, text in zip(board.criteria, board.goal.criteria, strict=True):
            sections[name] = await writer.answer(f"section{name}", text, findings_for(board, name))
    cited = {f.id: f for each in sections.values() for sentence in each for f in sentence.findings}
    chosen = list(cited.values()) or findings_for(board, None)
    return Prose(await writer.answer("answer", board.goal.objective, chosen), sections)


def findings_for(board: Board, criterion: int | None) -> list[Accepted]:
    """A criterion's findings, or all, in the plan's order rather than the order of finishing."""
    return [
        finding
        for entry in board.entries.values()
        if not entry.children and (criterion is None or entry.serves(criterion))
        for finding in board.findings_of(entry)
    ]


def is_complete(board: Board) -> bool:
    return board.assessed and all(each.met for each in board.assessment)


def lay_out(board: Board, prose: Prose) -> str:
    """The report in Markdown, from gated text and the plan alone."""
    page = _Page(board)
    parts = [
        f"# {inline(board.goal.objective)}",
        page.standing(),
        _OFFLINE if board.setup.roles.get("executor") == "offline" else "",
        "## Answer",
        " ".join(map(page.cite, prose.answer)) or page.leading_findings(),
        *page.sections(prose),
        _listed("## Files", page.files()),
        _listed("## What is missing", page.missing()),
    ]
    return paragraphs(*parts, page.sources()) + "\n"


def _listed(heading: str, lines: Iterator[str]) -> str:
    body = "\n".join(lines)
    return body and f"{heading}\n\n{body}"


class _Page:
    """Numbers each quote when it is first cited."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.quotes: dict[tuple[str, str], tuple[int, Citation]] = {}
        self.numbers: dict[str, list[int]] = {}
        self.states = {each.criterion: each for each in board.assessment} if board.assessed else {}
        self.criteria = list(enumerate(zip(board.criteria, board.goal.criteria, strict=True), 1))

    def standing(self) -> str:
        total, met = len(self.criteria), sum(state.met for state in self.states.values())
        if not self.states:
            return "**Unfinished.** This is the accepted work so far; it has not been assessed."
        word = "Completed" if met == total else "Incomplete"
        return f"**{word}.** {met} of {total} {'criterion' if total == 1 else 'criteria'} met."

    def cite(self, sentence: Sentence) -> str:
        numbers = sorted({n for finding in sentence.findings for n in self._numbers(finding)})
        return f"{inline(sentence.text)} {''.join(f'[{n}]' for n in numbers)}"

    def _numbers(self, finding: Accepted) -> list[int]:
        """The quotes under a finding, through any findings that it cites."""
        due = [finding]
        while due:
            cited = [i for i in due[-1].evidence if isinstance(i, str) and i not in self.numbers]
            if cited:
                due += [self.board.findings[name] for name in reversed(cited)]
                continue
            ready = due.pop()
            numbers: dict[int, None] = {}
            for item in ready.evidence:
                if isinstance(item, str):
                    numbers |= dict.fromkeys(self.numbers[item])
                else:
                    entry = (len(self.quotes) + 1, item)
                    numbers[self.quotes.setdefault((item.uri, item.text), entry)[0]] = None
            self.numbers[ready.id] = list(numbers)
        return self.numbers[finding.id]

    def leading_findings(self) -> str:
        """With no writer: for each criterion, the first finding of the work that came last."""
        lines, used = [], set[str]()
        for number, (name, text) in self.criteria:
            findings = findings_for(self.board, name)
            fresh = [finding for finding in findings if finding.id not in used] or findings
            if not findings:
                answer = "No evidence was accepted."
            elif name in self.states and not self.states[name].met and not self.states[name].gaps:
                answer = "Not answered: the evidence found falls short."
            else:
                # A finding built on others is a conclusion; failing that, the first is the best.
                built = (f for f in fresh if any(isinstance(item, str) for item in f.evidence))
                lead = next(built, fresh[0])
                used.add(lead.id)
                answer = self.cite(Sentence(line(lead.claim, 600), [lead]))
            alone = len(self.criteria) == 1
            lines.append(answer if alone else f"{number}. **{inline(text)}**  \n   {answer}")
        return "\n".join(lines)

    def sections(self, prose: Prose) -> Iterator[str]:
        listed: set[str] = set()
        for number, (name, text) in self.criteria:
            yield f"## {number}. {inline(text)}" if self.board.goal.done_when else "## Findings"
            if name in self.states and not self.states[name].met:
                yield "**Not met.**"
            yield " ".join(map(self.cite, prose.sections.get(name, [])))
            findings = findings_for(self.board, name)
            new = [finding for finding in findings if finding.id not in listed]
            listed.update(finding.id for finding in new)
            yield self._bullets(new)
            if len(new) < len(findings):
                above = count(len(findings) - len(new), "finding")
                yield f"It {'also ' * bool(new)}rests on {above} listed above."
            searched = [e for e in self._entries(name) if e.results[-1].nothing_found]
            yield "\n".join(f"- Nothing was found for: {_task(entry)}" for entry in searched)
            if not findings and not self._entries(name):
                yield "No evidence was accepted."
        if rest := [each for each in findings_for(self.board, None) if each.id not in listed]:
            yield f"## Findings for earlier versions of the goal\n\n{self._bullets(rest)}"

    def _entries(self, criterion: int) -> list[Entry]:
        entries = self.board.entries.values()
        return [e for e in entries if e.status == "done" and e.results and e.serves(criterion)]

    def _bullets(self, findings: Sequence[Accepted]) -> str:
        lines = (f"- {self.cite(Sentence(each.claim, [each]))}" for each in findings)
        return "\n".join(dict.fromkeys(lines))

    def files(self) -> Iterator[str]:
        results = (result for entry in self.board.entries.values() for result in entry.results)
        for name in dict.fromkeys(name for result in results for name in result.files):
            yield f"- {inline(f'workspace/{name}')}"

    def missing(self) -> Iterator[str]:
        named: dict[str, None] = {}
        for number, (name, text) in self.criteria:
            if (state := self.states.get(name)) and not state.met:
                named |= dict.fromkeys(state.gaps)
                why = inline(state.why.rstrip("."))
                yield f"- Evidence is missing for criterion {number}, “{inline(text)}”: {why}."
        for entry in map(self.board.entries.__getitem__, named):
            how = (
                f"failed after {count(entry.attempt, 'attempt')} ({inline(entry.failure)})"
                if entry.status == "failed"
                else f"never ran, because {inline(entry.why)}"
            )
            yield f"- Subgoal {inline(entry.id)} {how}: {_task(entry)}"
        for uri, why in self.board.skipped.items():
            yield f"- The source {inline(uri)} was skipped: {inline(why)}."

    def sources(self) -> str:
        entries = []
        for number, quote in self.quotes.values():
            place = (
                f", page {quote.page}" if quote.page else f", line {quote.line}" * bool(quote.line)
            )
            title = f" ({inline(line(quote.title, 200))})" if quote.title else ""
            name = link(quote.uri, quote.link or quote.uri)
            entries.append(f"[{number}] {name}{place}{title}\n> {inline(quote.text)}")
        return paragraphs("## Sources", *entries) if entries else ""


def _task(entry: Entry) -> str:
    return inline(line(entry.spec.task, 200))
