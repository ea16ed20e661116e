"""What `agent.graph` takes and gives."""

from collections.abc import Mapping
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.channels import EphemeralValue
from typing_extensions import TypedDict  # pydantic makes no schema of typing's before Python 3.12.

from oncourse.agent.goal_input import GoalLike, read_goal
from oncourse.agent.run import Run
from oncourse.records.goal import Goal

# Kept for one step only, so that a parent's own messages never come back to it as new ones.
_Messages = Annotated[list[AnyMessage], EphemeralValue]


class NodeInput(TypedDict, total=False):
    """A `goal`, or else `messages` whose last human one is the question."""

    goal: str | Goal
    run_id: str | None
    messages: _Messages


class NodeState(NodeInput, total=False):
    """`refused` maps a pause's id to the reason that its last answer was rejected.

    `question` is the message that the run answers, if it was given no goal.
    """

    refused: dict[str, str]
    question: str | None


class NodeOutput(TypedDict):
    """An ended run. `messages` has its report, if it was asked by a message.

    `output` is its typed result as JSON, if the agent has an `output`.
    """

    run_id: str | None
    status: str
    report: str
    findings: list[dict[str, Any]]
    output: NotRequired[dict[str, Any] | None]
    output_evidence: NotRequired[dict[str, list[str]]]
    messages: NotRequired[_Messages]


def question_in(state: NodeState) -> str | None:
    if state.get("goal") is not None:
        return None
    messages = convert_to_messages(state.get("messages") or [])
    asked = [str(each.text) for each in messages if isinstance(each, HumanMessage)]
    return asked[-1] if asked else state.get("question")


def goal_in(state: NodeState, config: RunnableConfig) -> GoalLike | None:
    if (question := question_in(state)) is not None:
        # A person or a model wrote it, so it is never read as a path or as front matter.
        defaults = config.get("configurable", {}).get("goal_defaults", {})
        return read_goal({**defaults, "objective": question})
    goal = state.get("goal")
    return read_goal(goal) if isinstance(goal, Mapping) else goal


def output_of(run: Run, state: NodeState) -> NodeOutput:
    """The graph's output. Its values are plain JSON, which any checkpointer can load."""
    output = NodeOutput(
        run_id=run.id,
        status=run.status,
        report=run.report,
        findings=[finding.model_dump(mode="json") for finding in run.findings],
    )
    # Only then, since a parent graph may have an `output` of its own.
    if run._output:
        filled = run._filled()
        output["output"], output["output_evidence"] = filled.value, filled.evidence
    if question_in(state) is not None:
        output["messages"] = [AIMessage(run.report or f"The run was {run.status}, with no report.")]
    return output
