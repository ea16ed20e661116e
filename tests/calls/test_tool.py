import dataclasses
import enum
import threading
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest
from langchain_core.documents import Document
from pydantic import BaseModel, Field, field_validator

from oncourse import Artifact, Finding, InputError, Quote, Source, ToolError, ask, tool
from oncourse.testing import ScriptedModel, call, finish
from tests.world import GOAL, agent, fact, found


class Colour(enum.Enum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: int


@dataclasses.dataclass(frozen=True)
class Span:
    start: date
    ends: tuple[int, ...]


class Hits(BaseModel):
    total: int = Field(alias="Total")
    pages: list[Source] = []

    @field_validator("total")
    @classmethod
    def _doubled(cls, value):
        return value * 2


def inside(home, work):
    """What `work` returns in an executor, before a pause and again after it."""
    seen = []

    def executor(brief):
        seen.append(work())
        ask("Go on?")
        return Artifact(findings=[found("a")])

    run = agent(home, executor=executor, max_attempts=1).run(GOAL)
    assert run.pauses, run.subgoals[0].failure
    run.answer(run.pauses[0].id, "yes")
    agent(home, executor=executor).resume(run.id)
    return seen


VALUES = [
    None,
    "",
    "text",
    2**80,
    1.5,
    float("inf"),
    b"\x00\xff",
    (1, ("a", [2])),
    {1: "one", (2, 3): "pair", None: "none"},
    {"$oncourse": "source", "stored": "x", "uri": "forged"},
    {"a", "b"},
    frozenset({1}),
    Colour.RED,
    Point(1, 2),
    Span(date(2026, 1, 2), (1, 2)),
    datetime(2026, 1, 2, 3, tzinfo=UTC),
    timedelta(days=2),
    Decimal("1.10"),
    Path("a/b"),
    Hits(Total=2, pages=[Source(uri="u", text="t", page=3)]),
    [Document("words", id="d", metadata={"source": "s", "span": (1, 2)})],
]


def test_a_result_comes_back_as_it_was_and_the_tool_runs_once(home):
    calls = []

    @tool
    def give(n):
        calls.append(n)
        return VALUES[n]

    first, again = inside(home, lambda: [give(n) for n in range(len(VALUES))])

    assert first == again == VALUES
    assert [type(each) for each in again] == [type(each) for each in VALUES]
    assert calls == list(range(len(VALUES)))


def test_a_local_class_is_restored_by_the_return_annotation(home):
    class Local(BaseModel):
        size: int = Field(alias="Size")

    @tool
    def give() -> list[Local]:
        return [Local(Size=3)]

    assert inside(home, give) == [[Local(Size=3)]] * 2


def test_sources_are_quotable_inside_a_model_or_from_a_generator(home):
    @tool
    def search():
        return Hits(Total=1, pages=[Source(uri="a.txt", text=fact("a"))])

    @tool
    def stream():
        yield Source(uri="b.txt", text=fact("b"))

    def executor(brief):
        pages = [*search().pages, *stream()]
        quotes = [Quote(text=page.text, uri=page.uri) for page in pages]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    run = agent(home, executor=executor).run(GOAL)

    assert [finding.evidence[0].uri for finding in run.findings] == ["a.txt", "b.txt"]


def test_a_result_that_holds_itself_is_a_clear_failure(home):
    @tool
    def loop():
        value = []
        value.append(value)
        return value

    def work():
        with pytest.raises(ToolError) as raised:
            loop()
        return str(raised.value)

    assert inside(home, work) == ["loop returned a value nested over 100 deep."] * 2


def test_odd_callables_are_tools(home):
    class Shelf:
        def __init__(self, name):
            self.name = name

        @tool
        def label(self, n: int):
            return f"{self.name}{n}"

        def __call__(self, json: str, *, copy: int = 1, **more):
            return [json, copy, more]

    def work():
        return Shelf("x").label(2), tool(Shelf("y"))("j", extra=True), tool(lambda n=4: n)()

    assert inside(home, work) == [("x2", ["j", 1, {"extra": True}], 4)] * 2


def test_an_argument_with_no_stable_text_does_not_repeat_the_call(home):
    calls, kept = [], []

    @tool
    def query(connection, tags):
        calls.append(tags)

    def work():
        kept.append(object())
        query(kept[-1], {"b", "a"})

    inside(home, work)

    assert calls == [{"a", "b"}]


def test_what_a_partial_fixes_reaches_neither_the_model_nor_the_ledger(home):
    def lookup(name: str, token: str, when: "NotImported" = None, limit: int = 3) -> str:  # noqa: F821
        """Look a coating up."""
        return fact(name) if (token, limit) == ("hunter2", 5) else "denied"

    model = ScriptedModel(executor=[call("lookup", name="a", limit="5"), finish((fact("a"), [1]))])

    run = agent(home, executor=model, tools=[partial(lookup, token="hunter2")]).run(GOAL)

    shown = model.requests[0].tools[0]
    assert (shown["name"], shown["description"]) == ("lookup", "Look a coating up.")
    assert list(shown["parameters"]["properties"]) == ["name", "when", "limit"]
    assert run.status == "completed"
    assert run.events(kind="tool_call")[0].input == {"name": "a", "when": None, "limit": 5}


def test_marking_a_tool_again_adds_to_its_marks():
    marked = tool(tool(lambda: 1, approval=True), repeatable=True)

    assert (marked.effect, marked.approval, marked.repeatable) == (True, True, True)


@pytest.mark.parametrize(
    ("given", "message"),
    [(lambda *names: 1, "must take names by name"), ("search", "A tool cannot be str")],
)
def test_what_cannot_be_a_tool_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        tool(given)


def test_what_a_call_leaves_on_its_thread_does_not_reach_the_next(home):
    local, seen = threading.local(), []

    def mark(n: int) -> str:
        seen.append(vars(local).setdefault("n", n))
        return "marked"

    model = ScriptedModel(executor=[*(call("mark", n=n) for n in range(5)), finish()])
    agent(home, executor=model, tools=[mark], max_attempts=1).run(GOAL)

    assert seen == [0, 1, 2, 3, 4]
