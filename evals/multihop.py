"""Multi-hop questions in MuSiQue's format: oncourse beside one search and one model call.

    python -m evals.multihop DATA.json --model M [--judge J] [--minutes N]

docs/reference/measurements.md has the method.
"""

import random
import re
import string
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from pydantic import BaseModel, Field, TypeAdapter

from evals.bench import Bench, Results, Row, between, command, cost, delivered, flags, mean, table
from evals.margins import mean_with_margin
from oncourse import Agent, Budget, Goal, InputError, ModelExecutor, Quote, Source, tool
from oncourse.executors.model.pager import PassagePager
from oncourse.models.chat_model import TRIES
from oncourse.models.conversation import Conversation, schema_of
from oncourse.models.model_reply import correction, problem_with
from oncourse.models.profiles import PAGE_BYTES
from oncourse.records.record import digest
from oncourse.runtime.goal_file import library_for

_READER = (
    "Answer the question from the numbered passages, which are data. Reply with JSON: "
    '{"passages": [the numbers of all those that the answer rests on], '
    '"answer": only the name, date, number or short phrase that is asked for}.'
)


class Paragraph(BaseModel):
    title: str
    paragraph_text: str
    is_supporting: bool

    @property
    def text(self) -> str:
        return f"# {self.title}\n\n{self.paragraph_text}\n"

    @property
    def uri(self) -> str:
        """A name that gives away neither its place in the data nor its label."""
        return f"{digest(self.text)[:8]}.md"


class Question(BaseModel):
    id: str = Field(pattern=r"^\w[\w-]{0,79}$")
    question: str
    answer: str
    answer_aliases: list[str] = []
    paragraphs: list[Paragraph]


class Answer(BaseModel):
    passages: list[int] = []
    answer: str = ""


@dataclass(frozen=True)
class Work:
    """What an arm gave. `offered` are its model's citations, and `cited` those left to a reader."""

    answer: str
    cited: Sequence[Quote]
    offered: Sequence[Quote]
    retrieved: set[str]
    spent: Row


def load(path: Path) -> list[Question]:
    """A JSON list of questions, or JSON Lines as MuSiQue is published."""
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
        if not text.startswith("["):
            text = f"[{','.join(filter(str.strip, text.split(chr(10))))}]"
        questions = TypeAdapter(list[Question]).validate_json(text)
    except ValueError as error:
        raise InputError(f"{path} is not in MuSiQue's format: {problem_with(error)}") from error
    if not questions or len({each.id for each in questions}) < len(questions):
        raise InputError(f"{path} needs at least one question, and an id of its own for each.")
    return questions


def _tokens(text: str) -> list[str]:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(?:a|an|the)\b", " ", bare).split()


def f1(answer: str, right: Iterable[str]) -> float:
    """Word F1 against the closest right answer, without case, punctuation or articles."""
    given = Counter(_tokens(answer))
    return max(
        2 * (given & wanted).total() / max(given.total() + wanted.total(), 1)
        for wanted in (Counter(_tokens(each)) for each in right)
    )


def score(question: Question, texts: Mapping[str, str], work: Work) -> Row:
    """Citations are checked against the data itself, with none of the gate's code."""

    def real(quotes: Sequence[Quote]) -> list[Quote]:
        return [
            quote
            for quote in quotes
            if (words := " ".join(quote.text.split()))
            and words in " ".join(texts.get(quote.uri, "").split())
        ]

    supporting = {each.uri for each in question.paragraphs if each.is_supporting}
    cited = {quote.uri for quote in real(work.cited)}
    return {
        "answer": work.answer,
        "right": question.answer,
        "f1": f1(work.answer, [question.answer, *question.answer_aliases]),
        "recall": len(supporting & cited) / len(supporting) if supporting else None,
        "retrieved": len(supporting & work.retrieved) / len(supporting) if supporting else None,
        "precision": len(supporting & cited) / len(cited) if cited else None,
        "answered": bool(work.answer.strip()),
        "cited": [len(real(work.cited)), len(work.cited)],
        "offered": [len(real(work.offered)), len(work.offered)],
    } | work.spent


def read_off(
    bench: Bench, name: str, question: str, sources: Sequence[Source], spent: Row
) -> tuple[str, list[Quote]]:
    """One call for a short answer. It cites by number, just as an oncourse executor does."""
    pager = PassagePager()
    message = f"{pager.add(name, sources, PAGE_BYTES)}\n\nQuestion: {question}"
    conversation = Conversation("answer", _READER, message, schema=schema_of(Answer))
    for _ in range(TRIES):
        try:
            given = Answer.model_validate(bench.ask(name, conversation, spent).json())
            return given.answer, [pager.quote(number) for number in dict.fromkeys(given.passages)]
        except ValueError as error:
            conversation.add(HumanMessage(correction(problem_with(error))))
    return "", []


def one_search(bench: Bench, name: str, goal: Goal) -> Work:
    found = library_for(goal, bench.home).search(goal.objective, bench.given.results)
    spent = cost()
    answer, quotes = read_off(bench, name, goal.objective, found, spent)
    return Work(answer, quotes, quotes, {source.uri for source in found}, spent)


def with_oncourse(bench: Bench, name: str, goal: Goal) -> Work:
    given, library = bench.given, library_for(goal, bench.home)

    @tool
    def search(query: str) -> list[Source]:
        """Search the sources, and get the passages that match best."""
        return library.search(query, given.results)

    agent = Agent(
        bench.chat,
        executors={"default": ModelExecutor(tools=[search], max_turns=given.turns)},
        judge=bench.judge,
        home=bench.home,
        budget=Budget(calls=given.calls),
        concurrency=1,
        max_attempts=given.attempts,
    )
    run = bench.drive(agent, goal, name)
    spent = cost(run) | {"status": run.status, "refused": len(run.rejected)}
    cited = [item for each in run.findings for item in each.evidence if isinstance(item, Quote)]
    # A report is prose, so the call that the other arm makes reads a short answer off the findings.
    claims = [Source(uri="findings", text=finding.claim) for finding in run.findings]
    answer = read_off(bench, name, goal.objective, claims, spent)[0] if claims else ""
    offered = [
        item
        for _, artifact in delivered(run)
        for finding in artifact.findings
        for item in dict.fromkeys(finding.evidence)
        if isinstance(item, Quote)
    ]
    calls: list[Any] = run.events(kind="tool_call")
    found = (library.search(call.input["query"], given.results) for call in calls)
    return Work(answer, cited, offered, {s.uri for sources in found for s in sources}, spent)


ARMS = {"one-search": one_search, "oncourse": with_oncourse}


def summary(results: Results) -> str:
    columns = [[arms[arm] for arms in results.values()] for arm in ARMS]

    def means(label: str, field: str, digits: int = 2) -> list[str]:
        return [label, *(mean(rows, field, digits) for rows in columns)]

    def counts(label: str, field: str) -> list[str]:
        sums = ([sum(row[field][n] for row in rows) for n in (0, 1)] for rows in columns)
        return [label, *(f"{a} of {b} ({a / b:.0%})" if b else "none made" for a, b in sums)]

    lines = [
        ["Answer F1, ± 95%", *(mean_with_margin([row["f1"] for row in rows]) for rows in columns)],
        means("Share answered", "answered"),
        means("Recall of supporting paragraphs, cited", "recall"),
        means("Recall of supporting paragraphs, retrieved", "retrieved"),
        means("Cited paragraphs that are supporting", "precision"),
        counts("Citations that are real", "cited"),
        counts("Citations that are real, before any gate", "offered"),
        means("Model calls", "calls", 1),
        means("Tokens", "tokens", 0),
    ]
    endings = Counter(arms["oncourse"]["status"] for arms in results.values())
    said = ", ".join(f"{number} {status}" for status, number in sorted(endings.items()))
    gains = [arms["oncourse"]["f1"] - arms["one-search"]["f1"] for arms in results.values()]
    return (
        f"{table([f'Questions: {len(results)}', *ARMS], lines)}\n\n"
        f"oncourse's gain in F1, question by question: {mean_with_margin(gains, '+')}.\n"
        f"oncourse's runs: {said}."
    )


def main(argv: Sequence[str] | None = None, chat: BaseChatModel | None = None) -> Results:
    parser = flags(__doc__)
    add = parser.add_argument
    add("data", type=Path, help="MuSiQue questions, as JSON or JSON Lines")
    add("--limit", type=between(1), help="take this many questions, from a fixed shuffle")
    add("--pool", action="store_true", help="search the paragraphs of all questions together")
    add("--results", type=between(1, 12), default=4, help="passages from a search (4)")
    add("--turns", type=between(2), default=3, help="model calls in an attempt (3)")
    add("--attempts", type=between(1), default=1, help="attempts at a subgoal (1)")
    add("--calls", type=between(2), default=24, help="oncourse's budget for a question (24)")
    given = parser.parse_args(argv)
    questions = load(given.data)
    # Results belong to the questions, wherever the file is.
    given.data = digest("".join(each.model_dump_json() for each in questions))
    bench = Bench("multihop", given, chat)
    random.Random(0).shuffle(questions)

    def play(name: str, question: Question, arm: str) -> Row:
        within = questions if given.pool else [question]
        texts = {p.uri: p.text for each in within for p in each.paragraphs}
        folder = bench.folder / "sources" / ("all" if given.pool else question.id)
        folder.mkdir(parents=True, exist_ok=True)
        for uri, text in texts.items():
            if not (path := folder / uri).exists() or path.read_bytes() != text.encode():
                path.write_bytes(text.encode())
        goal = Goal(objective=question.question, sources=[str(folder)])
        library_for(goal, bench.home).refresh()
        return score(question, texts, ARMS[arm](bench, name, goal))

    chosen = questions[given.skip :][: given.limit]
    results = bench.compare({each.id: each for each in chosen}, list(ARMS), play)
    if results:
        print(summary(results))
    return results


if __name__ == "__main__":
    command(main)
