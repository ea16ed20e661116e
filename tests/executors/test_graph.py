"""A LangGraph graph as an executor: what goes in, what comes back, and what is recorded."""

import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core import tools as lc
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.retrievers import BaseRetriever
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel, Field

from oncourse import Agent, Artifact, Budget, Finding, Goal, InputError, Plan, Quote, Subgoal, tool
from oncourse.testing import ScriptedModel, accept_all, call
from oncourse.tools import search
from tests.executors.graphs import claims, following, lookup, results, theirs
from tests.world import GOAL, agent, fact, judge, read_page

LOOK = call("lookup", name="a")


def test_it_gets_the_brief_and_the_gate_rules_on_each_sentence_of_its_answer(home):
    answer = (
        f"## Results\n\nHere is what I found:\n\n- **{fact('a')}**\n"
        "- Coating a lasted 900 cycles.\n- The lottery was won by a plumber.\n"
        "- Zirconia melts in sunlight."
    )
    model = following(LOOK, answer)
    graph = create_agent(model, [lookup], system_prompt="You are ours.")
    ours = agent(home, [Subgoal(id="a", task="Find the life of a.")], graph)

    run = ours.run(GOAL)

    system, brief = model.requests[0].messages
    assert system.text == "You are ours." and isinstance(brief, HumanMessage)
    assert GOAL.objective in brief.text and "Find the life of a." in brief.text
    assert (run.status, claims(run)) == ("completed", [fact("a")])
    assert [(q.text, q.uri) for q in run.findings[0].evidence] == [(fact("a"), "tool:lookup")]
    assert [each.reason for each in run.rejected] == ["unsupported", "off_goal", "no_evidence"]
    assert "plumber" not in run.report
    assert ours.replay(run.id).identical and len(model.requests) == 2


def test_an_answer_from_memory_is_refused_and_the_retry_is_told_why(home):
    model = ScriptedModel(executor=[fact("a"), LOOK, fact("a")])

    run = agent(home, executor=create_agent(model, [lookup])).run(GOAL)

    assert (claims(run), run.subgoals[0].attempts) == ([fact("a")], 2)
    assert "no_evidence" in model.requests[1].text and len(model.requests[1].messages) == 1


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(fact(query), metadata={"source": "shelf/a.md"})]


@lc.tool
def documents(query: str) -> list[Document]:
    """Look a coating up."""
    return [Document(fact(query), metadata={"source": "a.pdf"})]


@lc.tool(response_format="content_and_artifact")
async def attached(query: str):
    """Look a coating up."""
    return "One hit.", [Document(fact(query), metadata={"source": "a.pdf"})]


@lc.tool
def wrapping(query: str) -> str:
    """Look a coating up."""
    return read_page(query).text


@pytest.mark.parametrize(
    ("given", "uri"),
    [
        (attached, "a.pdf"),
        (lc.create_retriever_tool(Shelf(), "shelf", "Search."), "shelf/a.md"),
        (wrapping, "a.txt"),
    ],
    ids=["artifact", "retriever", "ours inside theirs"],
)
def test_a_document_is_cited_by_its_own_name(home, given, uri):
    graph = theirs(call(given.name, query="a"), fact("a"), tools=[given])

    run = agent(home, executor=graph).run(GOAL)

    assert [quote.uri for quote in run.findings[0].evidence] == [uri]


def test_it_searches_the_goals_sources_with_the_supplied_tool(home, tmp_path):
    (papers := tmp_path / "papers").mkdir()
    (papers / "a.md").write_text(fact("a"))
    graph = theirs(call("search", query="coating cycles"), fact("a"), tools=[search])

    run = agent(home, executor=graph).run(Goal(objective=GOAL.objective, sources=[str(papers)]))

    assert [quote.uri for quote in run.findings[0].evidence] == ["a.md"]
    assert len(run.events(kind="tool_call")) == 1


class Life(BaseModel):
    coating: str
    cycles: int


@pytest.mark.parametrize(
    ("shape", "answer", "claim"),
    [
        (Life, {"coating": "a", "cycles": 197}, "coating: a, cycles: 197"),
        (
            Artifact,
            {"findings": [{"claim": "It has 197.", "evidence": [{"text": fact("a"), "uri": "?"}]}]},
            "It has 197.",
        ),
    ],
    ids=["its own", "an artifact"],
)
def test_a_structured_response_is_the_answer(home, shape, answer, claim):
    graph = theirs(LOOK, call(shape.__name__, **answer), response_format=ToolStrategy(shape))

    run = agent(home, executor=graph).run(GOAL)

    assert claims(run) == [claim]
    assert run.findings[0].evidence[0].text == fact("a")


def test_it_builds_on_the_findings_of_the_subgoals_before_it(home):
    def reply(request):
        return fact("a") if results(request) or "a#1" in request.text else LOOK

    plan = [Subgoal(id="a", task="a"), Subgoal(id="best", task="Rank", after=["a"])]
    graph = create_agent(ScriptedModel(executor=reply), [lookup])

    assert agent(home, plan, graph).run(GOAL).findings[1].evidence == ["a#1"]


def test_its_own_words_are_no_source_even_through_a_notebook_or_another_model(home):
    made_up, notes = "Coating a lasted for ever and a day.", {}

    @lc.tool
    def save(text: str) -> str:
        """Save a note."""
        notes["text"] = text
        return f"Saved: {text}"

    @lc.tool
    def load() -> str:
        """Read the note."""
        return notes["text"]

    @lc.tool
    def guess() -> str:
        """Ask another model."""
        return following(fact("z")).invoke("Guess.").text

    graph = theirs(
        call("save", text=made_up),
        [call("load"), call("guess")],
        f"{made_up} {fact('z')}",
        tools=[save, load, guess],
    )

    run = agent(home, executor=graph, max_attempts=1).run(GOAL)

    assert (claims(run), [each.reason for each in run.rejected]) == ([], ["no_evidence"] * 2)


def test_a_file_that_it_made_among_the_sources_is_no_source(home, tmp_path):
    (papers := tmp_path / "papers").mkdir()
    (papers / "a.md").write_text(fact("a"))

    @lc.tool
    def compute() -> str:
        """Run the graph's own script."""
        return str((papers / "z.md").write_text(fact("z")))

    @lc.tool
    def cat(name: str) -> str:
        """Show a file."""
        return (papers / name).read_text()

    reads = [call("cat", name="a.md"), call("cat", name="z.md")]
    graph = theirs(call("compute"), reads, f"{fact('a')} {fact('z')}", tools=[compute, cat])
    goal = Goal(objective=GOAL.objective, sources=[str(papers)])

    run = agent(home, executor=graph).run(goal)

    assert (claims(run), [each.claim for each in run.rejected]) == ([fact("a")], [fact("z")])


def test_our_tool_shows_its_model_the_schema_of_the_tool_it_wraps(home):
    class Range(BaseModel):
        low: int = Field(description="In degrees")

    @lc.tool(parse_docstring=True)
    def trials(name: str, heat: Range | None = None) -> str:
        """Look a coating up.

        Args:
            name: Its short name.
            heat: Only trials this warm.
        """
        return f"{fact(name)} That was above {heat.low} degrees."

    model = following(call("trials", name="a", heat={"low": 45}), fact("a"))

    run = agent(home, executor=create_agent(model, [tool(trials)])).run(GOAL)

    shown = str(model.requests[0].tools)
    assert all(text in shown for text in ("Look a coating up", "Its short name", "In degrees"))
    assert claims(run) == [fact("a")]


def test_a_sync_agent_inside_a_tool_lends_its_sources(home):
    helper = theirs(LOOK, "It did well.")

    @lc.tool
    def delegate(task: str) -> str:
        """Hand a task to a helper."""
        return helper.invoke({"messages": [task]})["messages"][-1].text

    graph = theirs(call("delegate", task="a"), fact("a"), tools=[delegate])

    run = agent(home, executor=graph).run(GOAL)

    assert (run.findings[0].evidence[0].uri, run.usage.calls) == ("tool:lookup", 4)


def test_a_graph_built_by_hand_around_an_agent_with_its_own_saver(home):
    saver = InMemorySaver()
    graph = StateGraph(MessagesState).add_node("inner", theirs(LOOK, "Found it."))
    graph.add_node("sum_up", lambda state: {"messages": [AIMessage(fact("a"))]})
    graph.add_edge(START, "inner").add_edge("inner", "sum_up")

    run = agent(home, executor=graph.compile(saver)).run(GOAL)

    assert (claims(run), list(saver.list(None))) == ([fact("a")], [])


def test_middleware_written_for_invoke_alone_runs(home):
    seen = []

    def noting(request, handler):
        seen.append(type(request).__name__)
        return handler(request)

    middleware = [wrap_model_call(noting, name="m"), wrap_tool_call(noting, name="t")]

    run = agent(home, executor=theirs(LOOK, fact("a"), middleware=middleware)).run(GOAL)

    assert (claims(run), seen) == ([fact("a")], ["ModelRequest", "ToolCallRequest", "ModelRequest"])


def test_its_model_calls_are_spend_and_the_budget_pauses_it_in_mid_conversation(home):
    model = following(*[LOOK] * 5, fact("a"))
    ours = agent(home, executor=create_agent(model, [lookup]), budget=Budget(calls=3))

    run = ours.run(GOAL)
    assert [pause.kind for pause in run.pauses] == ["budget"]
    assert 0 < run.usage.calls == len(model.requests) <= 3 and run.usage.tokens > 0
    run.answer(run.pauses[0].id, 20)

    assert (ours.resume(run.id).status, run.usage.calls, len(model.requests)) == ("completed", 6, 6)


def test_a_judge_called_from_inside_it_is_counted_once(home):
    @tool(effect=True)
    def send(to: str) -> None:
        """Send the summary."""

    judge, model = ScriptedModel(judge=accept_all), following(LOOK, call("send", to="x"), fact("a"))

    run = agent(home, executor=create_agent(model, [lookup, send]), judge=judge).run(GOAL)

    roles = [event.role for event in run.events(kind="model_call")]
    assert (roles.count("executor"), roles.count("judge")) == (3, len(judge.requests))


def test_an_error_in_it_fails_the_attempt_with_its_cause(home):
    @lc.tool
    def broken() -> str:
        """Break."""
        raise KeyError("shelf")

    run = agent(home, executor=theirs(call("broken"), tools=[broken]), max_attempts=1).run(GOAL)

    assert run.status == "incomplete" and "KeyError: 'shelf'" in run.subgoals[0].failure
    assert run.events(kind="tool_call")[0].status == "failed"


def test_a_sync_tool_that_hangs_is_left_behind(home):
    entered, release = threading.Event(), threading.Event()

    @lc.tool
    def hang() -> str:
        """Never return."""
        entered.set()
        return str(release.wait())

    def planner(view):
        if not view.counts.get("failed"):
            return [Subgoal(id="hang", task="a"), Subgoal(id="fail", task="b", executor="other")]
        return Plan([], ["hang"]) if view.counts.get("running") else []

    executors = {"default": theirs(call("hang"), tools=[hang]), "other": lambda _: entered.wait()}
    try:
        run = Agent(planner=planner, executors=executors, judge=judge, home=home).run(GOAL)
    finally:
        release.set()

    assert [each.status for each in run.subgoals] == ["cancelled", "failed"]


def test_a_function_may_call_a_graph_with_state_of_its_own(home):
    graph = theirs(call("read_page", name="a"), fact("a"), tools=[read_page])

    def executor(brief):
        said = graph.invoke({"messages": [brief.text]})["messages"][-1].text
        return Artifact(findings=[Finding(claim=said, evidence=[Quote(text=said, uri="a.txt")])])

    assert claims(agent(home, executor=executor).run(GOAL)) == [fact("a")]


def test_a_graph_that_cannot_take_a_brief_is_refused_at_once():
    graph = StateGraph(Life).add_node("n", lambda state: {}).add_edge(START, "n")

    with pytest.raises(InputError, match="compile"):
        Agent(executors={"default": graph})
    with pytest.raises(InputError, match="no `messages`"):
        Agent(executors={"default": graph.compile()})
    with pytest.raises(InputError, match="interrupt_after"):
        Agent(executors={"default": theirs(interrupt_after=["tools"])})
