"""What a real OpenTelemetry SDK exporter receives."""

import json
import threading
from collections import Counter

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from oncourse import Agent, Artifact, Finding, Goal, Quote, ask, tool
from oncourse.testing import ScriptedModel, accept_all, call, finish
from tests.calls import research
from tests.claude_api import KEY, OVERLOADED
from tests.claude_rules import Failure
from tests.executors.graphs import theirs
from tests.processes import PATIENCE
from tests.providers.bedrock_api import Bedrock
from tests.providers.gemini_api import Gemini
from tests.providers.openai_api import OpenAI
from tests.providers.routes import executing
from tests.providers.stand_in import serving
from tests.world import GOAL, agent, fact, found, made_up, read_page, reader, subgoals

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
RUN, ATTEMPT, CHAT = "invoke_workflow oncourse", "invoke_agent default", "chat"
READ = "execute_tool read_page"


class Received(InMemorySpanExporter):
    def named(self, name):
        return [span for span in self.get_finished_spans() if span.name == name]

    def values(self, name, attribute="oncourse.outcome"):
        return [span.attributes.get(attribute) for span in self.named(name)]

    def under(self, parent):
        """The spans inside one, or with None those inside none, in the order that they began."""
        above = parent and parent.context.span_id
        inside = (s for s in self.get_finished_spans() if (s.parent and s.parent.span_id) == above)
        return sorted(inside, key=lambda span: span.start_time)

    def tree(self, parent=None):
        return [
            {span.name: below} if (below := self.tree(span)) else span.name
            for span in self.under(parent)
        ]

    @property
    def errors(self):
        failed = (s for s in self.get_finished_spans() if s.status.status_code is StatusCode.ERROR)
        return [(span.name, span.attributes["error.type"]) for span in failed]

    @property
    def text(self):
        return "".join(span.to_json() for span in self.get_finished_spans())


@pytest.fixture
def spans(monkeypatch):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(received := Received()))
    # `set_tracer_provider` works once in a process, and would last into other tests.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    monkeypatch.delenv(CAPTURE, raising=False)
    return received


def read_then_finish(request):
    name = "zirconia" if "zirconia" in request.messages[1].text else "alumina"
    return call("read_page", name=name) if request.turn == 1 else finish((fact(name), [1]))


def test_parallel_attempts_each_have_their_own_branch(spans, home):
    together = threading.Barrier(2, timeout=PATIENCE)

    @tool
    def read_page(name: str) -> str:
        """Returns only while the other attempt is here too."""
        with trace.get_tracer("theirs").start_as_current_span(f"GET {name}"):
            together.wait()
        return fact(name)

    plans = [subgoals("alumina", "zirconia"), []]
    prose = [{"sentences": [{"text": "Both lasted.", "findings": [1, 2]}]}]
    model = ScriptedModel(planner=plans, executor=read_then_finish, judge=accept_all, writer=prose)
    roles = {"planner": model, "executor": model, "judge": model}

    with trace.get_tracer("theirs").start_as_current_span("request"):
        run = agent(home, tools=[read_page], **roles).run(GOAL, run_id="r")

    assert run.status == "completed"
    (request,) = spans.under(None)
    (root,) = spans.under(request)
    assert (root.name, root.attributes["oncourse.outcome"]) == (RUN, "completed")
    attempts = {span.attributes["oncourse.subgoal.id"]: span for span in spans.named(ATTEMPT)}
    assert attempts.keys() == {"alumina", "zirconia"}
    for name, attempt in attempts.items():
        assert attempt in spans.under(root)
        assert spans.tree(attempt) == [CHAT, {READ: [f"GET {name}"]}, CHAT, {"gate": [CHAT]}]
        gate = spans.under(attempt)[-1]
        for span in (attempt, *spans.under(attempt), *spans.under(gate)):
            about = span.attributes
            assert (about["oncourse.subgoal.id"], about["oncourse.attempt"]) == (name, 1)
            assert (about["gen_ai.conversation.id"], about["oncourse.goal.version"]) == ("r", 1)
    own = [span.attributes.get("oncourse.role") for span in spans.under(root)]
    assert own == ["planner", "judge", None, None, "planner", "judge", "writer", "judge"]
    assert len({span.context.trace_id for span in spans.get_finished_spans()}) == 1
    assert len(spans.named(CHAT)) == len(model.requests) == run.usage.calls
    assert sum(spans.values(CHAT, "gen_ai.usage.input_tokens")) == run.usage.input_tokens
    assert sum(spans.values(CHAT, "gen_ai.usage.output_tokens")) == run.usage.output_tokens
    assert spans.errors == []
    for private in (GOAL.objective, fact("alumina"), "gen_ai.input.messages", "gen_ai.tool.call"):
        assert private not in spans.text


def test_a_pause_is_no_error_and_recorded_calls_make_no_spans(spans, home):
    turns = [call("read_page", name="a"), call("ask", question="Oven?"), finish((fact("a"), [1]))]
    model = ScriptedModel(executor=turns, judge=accept_all)
    studying = agent(home, executor=model, judge=model, tools=[read_page, ask])

    run = studying.run(GOAL)

    assert spans.tree() == [{RUN: [{ATTEMPT: [CHAT, READ, CHAT, "execute_tool ask"]}]}]
    assert [spans.values(name) for name in (RUN, ATTEMPT, "execute_tool ask")] == [["paused"]] * 3
    assert spans.errors == []

    spans.clear()
    run.answer(run.pauses[0].id, "The red one")
    studying.resume(run.id)

    leg = {ATTEMPT: ["execute_tool ask", CHAT, {"gate": [CHAT]}]}
    assert spans.tree() == [{RUN: [leg, CHAT]}]

    spans.clear()
    assert studying.replay(run.id).identical
    assert spans.tree() == []


def test_spans_carry_the_version_of_the_goal_that_they_worked_under(spans, home):
    studying = agent(home, executor=lambda brief: ask("Which oven?") and reader(brief))
    run = studying.run(GOAL)
    run.amend(Goal(objective=GOAL.objective, constraints=["No hearsay."]))
    run.answer(run.pauses[0].id, "The red one")

    studying.resume(run.id)

    versions = [spans.values(n, "oncourse.goal.version") for n in (RUN, ATTEMPT, READ, "gate")]
    assert versions == [[1, 2], [1, 2], [2], [2]]


def test_a_failure_is_an_error_without_its_message_and_a_refusal_is_none(spans, home):
    @tool
    def weigh() -> str:
        """It fails."""
        raise KeyError("the private scales")

    def executor(brief):
        if brief.attempt == 1:
            weigh()
        magic = Finding(claim="It is magic.", evidence=[Quote(text="It is magic.", uri="a.txt")])
        return Artifact(findings=[magic, *[found("a")] * (brief.attempt == 3)])

    assert agent(home, executor=executor).run(GOAL).status == "completed"

    assert spans.errors == [("execute_tool weigh", "KeyError"), (ATTEMPT, "error")]
    assert spans.values(ATTEMPT) == ["error", "not_done", "done"]
    assert spans.values("gate", "oncourse.findings.accepted") == [0, 1]
    assert spans.values("gate", "oncourse.findings.refused.no_evidence") == [1, 1]
    assert "private" not in spans.text and "magic" not in spans.text


def test_an_effects_receipt_is_not_traced_as_a_second_effect(spans, home):
    @tool(approval=True)
    def order() -> str:
        """Order a sample."""
        return "ordered"

    def executor(brief):
        order()
        return reader(brief) if brief.attempt == 2 else made_up()

    studying = agent(home, executor=executor)
    run = studying.run(GOAL)
    run.answer(run.pauses[0].id, True)

    assert studying.resume(run.id).subgoals[0].attempts == 2
    assert spans.values("execute_tool order", "oncourse.tool.effect") == [True]


def test_an_existing_agents_own_calls_are_traced(spans, home):
    graph = theirs(call("lookup", name="a"), RuntimeError("it broke"))

    agent(home, executor=graph, max_attempts=1).run(GOAL)

    assert spans.tree() == [{RUN: [{ATTEMPT: [CHAT, "execute_tool lookup", CHAT]}]}]
    assert spans.errors == [(CHAT, "RuntimeError"), (ATTEMPT, "error")]


def test_claude_calls_follow_the_conventions_and_each_try_is_a_span(spans, home):
    with research.claude(research.first("executor", OVERLOADED)) as api:
        planner, tools = research.subgoals("alumina"), [research.lookup]
        run = Agent(planner=planner, judge=research.accept, tools=tools, home=home).run(GOAL)

    failed, *replied = spans.named("chat claude-sonnet-5-6")
    assert (failed.status.status_code, len(replied)) == (StatusCode.ERROR, 2)
    assert replied[0].kind is SpanKind.CLIENT
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "claude-sonnet-5-6",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.output_tokens": research.sent(api, "executor")[1].usage["output_tokens"],
    }
    assert expected.items() <= dict(replied[0].attributes).items()
    assert spans.tree(replied[0]) == ["anthropic.messages.create"]
    dollars = (s.attributes.get("oncourse.usage.dollars", 0) for s in spans.get_finished_spans())
    assert sum(dollars) == pytest.approx(run.usage.dollars)


@pytest.mark.parametrize(
    ("kind", "model", "provider"),
    [
        (Gemini, "google_genai:gemini-3.5-flash", "gcp.gemini"),
        (OpenAI, "azure_openai:research", "azure.ai.openai"),
        (Bedrock, "bedrock:us.anthropic.claude-sonnet-5-6", "aws.bedrock"),
    ],
)
def test_a_provider_has_the_conventions_name(spans, home, kind, model, provider):
    with serving(kind()):
        executing(model, home, "alumina").run(GOAL)
    calls = spans.named(f"chat {model.partition(':')[2]}")
    assert {each.attributes["gen_ai.provider.name"] for each in calls} == {provider}


def test_content_is_there_when_asked_for_and_keys_never_are(spans, home, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    echo = Failure(500, "api_error", f"Something went wrong with {KEY}.")

    @tool
    def lookup(coating: str) -> str:
        """It returns the key, and half a character."""
        return f"{research.FACTS[coating]} Read with {KEY} \ud83d."

    with research.claude(research.first("executor", echo)):
        task = {"id": f"alumina-{KEY}", "task": f"Look up the coating alumina with {KEY}."}
        planner = [research.subgoals("alumina")[0].model_copy(update=task)]
        Agent(planner=planner, judge=research.accept, tools=[lookup], home=home).run(GOAL)

    failed, asked, finished = spans.named("chat claude-sonnet-5-6")
    assert "went wrong with [key removed]" in failed.status.description
    system, _, called, result = json.loads(finished.attributes["gen_ai.input.messages"])
    assert system["role"] == "system" and GOAL.objective in system["parts"][0]["content"]
    assert json.loads(asked.attributes["gen_ai.output.messages"])[0]["parts"] == called["parts"]
    assert Counter(part["type"] for part in called["parts"]) == {"text": 1, "tool_call": 1}
    assert (result["role"], result["parts"][0]["id"]) == ("tool", called["parts"][1]["id"])
    (used,) = spans.named("execute_tool lookup")
    assert used.attributes["gen_ai.tool.call.arguments"] == '{"coating":"alumina"}'
    assert used.attributes["gen_ai.tool.call.result"].endswith("Read with [key removed] ?.")
    assert KEY[:16] not in spans.text


def test_with_no_provider_no_span_is_begun(home, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    monkeypatch.setattr(trace, "get_tracer", lambda *_: pytest.fail("it asked for a tracer"))
    model = ScriptedModel(executor=read_then_finish)

    assert agent(home, executor=model, tools=[read_page]).run(GOAL).status == "completed"
