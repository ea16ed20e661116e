from typing import Annotated

import pytest
from langchain_core import tools as lc
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from oncourse import Artifact, Finding, Quote, ask, tool
from oncourse.testing import ScriptedModel, call, finish
from tests.world import GOAL, agent, fact, found


@lc.tool
def plain(name: str, limit: int = 3) -> str:
    """Look a coating up."""
    return fact(name)


@lc.tool
async def awaited(name: str) -> str:
    """Look a coating up."""
    return fact(name)


@lc.tool
def with_id(name: str, call_id: Annotated[str, lc.InjectedToolCallId]) -> str:
    """Look a coating up."""
    return fact(name)


@lc.tool
def documents(name: str) -> list[Document]:
    """Look a coating up."""
    return [Document(fact(name), metadata={"source": "a.pdf"})]


class Subclassed(lc.BaseTool):
    name: str = "subclassed"
    description: str = "Look a coating up."

    def _run(self, name: str) -> str:
        return fact(name)


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(fact(query), metadata={"source": "shelf/a.md"})]


by_schema = lc.StructuredTool(
    name="by_schema",
    description="Look a coating up.",
    args_schema={
        "type": "object",
        "properties": {"from": {"type": "string"}, "limit": {"type": "integer"}},
        "required": ["from"],
    },
    func=lambda **given: fact(given["from"]) if list(given) == ["from"] else "too much",
)
retriever = lc.create_retriever_tool(
    Shelf(), "shelf", "Search.", response_format="content_and_artifact"
)


@pytest.mark.parametrize(
    ("given", "arguments", "uri"),
    [
        (plain, {"name": "a"}, "tool:plain"),
        (awaited, {"name": "a"}, "tool:awaited"),
        (with_id, {"name": "a"}, "tool:with_id"),
        (documents, {"name": "a"}, "a.pdf"),
        (Subclassed(), {"name": "a"}, "tool:subclassed"),
        (by_schema, {"from": "a"}, "tool:by_schema"),
        (lc.Tool("single", fact, "Look a coating up."), {"__arg1": "a"}, "tool:single"),
        (retriever, {"query": "a"}, "shelf/a.md"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_model_reads_through_a_langchain_tool(home, given, arguments, uri):
    model = ScriptedModel(executor=[call(given.name, **arguments), finish((fact("a"), [1]))])

    run = agent(home, executor=model, tools=[given]).run(GOAL)

    assert model.requests[0].tools[0]["parameters"]["required"] == list(arguments)
    assert [(quote.text, quote.uri) for quote in run.findings[0].evidence] == [(fact("a"), uri)]


def test_a_function_executor_calls_one_and_it_is_not_called_again(home):
    calls = []

    @lc.tool
    def counted(name: str) -> str:
        """Look a coating up."""
        calls.append(name)
        return fact(name)

    async def executor(brief):
        texts = tool(counted)("a"), await tool(awaited)(name="b")
        ask("Go on?")
        quotes = [Quote(text=texts[0], uri="counted"), Quote(text=texts[1], uri="awaited")]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    run = agent(home, executor=executor).run(GOAL)
    run.answer(run.pauses[0].id, "yes")
    agent(home, executor=executor).resume(run.id)

    assert [finding.claim for finding in run.findings] == [fact("a"), fact("b")]
    assert calls == ["a"]


def test_one_marked_as_an_effect_waits_for_approval_and_gets_its_key(home):
    sent = []

    @tool(approval=True)
    @lc.tool
    def send(to: str, idempotency_key: str) -> str:
        """Send the summary."""
        sent.append((to, len(idempotency_key)))
        return "Sent."

    def executor(brief):
        send("ann")
        return Artifact(findings=[found("a")])

    run = agent(home, executor=executor).run(GOAL)
    assert (run.pauses[0].arguments, sent) == ({"to": "ann"}, [])
    run.answer(run.pauses[0].id, True)

    assert agent(home, executor=executor).resume(run.id).status == "completed"
    assert sent == [("ann", 32)]
    assert list(send.parameters["properties"]) == ["to"]


def test_a_handled_error_is_a_failure_and_no_source(home):
    def down(name: str) -> str:
        """Look a coating up."""
        raise lc.ToolException(fact(name))

    given = lc.StructuredTool.from_function(down, handle_tool_error=True)
    model = ScriptedModel(executor=[call("down", name="a"), finish((fact("a"), [1]))])

    run = agent(home, executor=model, tools=[given], max_attempts=1).run(GOAL)

    assert run.events(kind="tool_call")[0].status == "failed"
    assert [each.reason for each in run.rejected] == ["no_evidence"]
