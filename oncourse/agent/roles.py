"""Turning what a user gave for each role into the parts that the graphs run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel, PydanticUserError, RootModel

from oncourse.agent.toolset import Toolset
from oncourse.executors.executor import Executor, FunctionExecutor
from oncourse.executors.langgraph.graph_executor import GraphExecutor
from oncourse.executors.model.loop import ModelLoop
from oncourse.executors.offline import best_passages, labelled_cells, with_news
from oncourse.graphs.context import Roles
from oncourse.graphs.planner_graph import FLOW
from oncourse.graphs.step import Step
from oncourse.handoff.claims.statement import Grade
from oncourse.handoff.judges.embedding_judge import embedding_judge
from oncourse.handoff.judges.judge_chain import FunctionJudge, Judge, JudgeChain
from oncourse.handoff.judges.lexical_judge import lexical_judge
from oncourse.handoff.judges.model_judge import ModelJudge
from oncourse.models.chat_model import Model
from oncourse.models.embedding import embedder
from oncourse.models.wrapped import Chat, is_chat_model
from oncourse.planner.model_planner import ModelPlanner
from oncourse.planner.planners import (
    FixedPlanner,
    FunctionPlanner,
    Planner,
    as_subgoals,
    offline_plan,
)
from oncourse.prompts import prompt
from oncourse.records.artifact import MAX_TEXT, Artifact
from oncourse.records.brief import Brief
from oncourse.records.errors import InputError
from oncourse.records.setup import OPTIONAL_CALLS, OWN_CODE, Abilities, Setup
from oncourse.text.questions import subject
from oncourse.tools import read, search, search_new
from oncourse.tools.sources.retrievers import Retrievers

OFFLINE = "offline"
EMBEDDING = "embedding"
DEFAULTS = {
    "planner": "anthropic:claude-opus-5-6",
    "judge": "anthropic:claude-opus-5-6",
    "executor": "anthropic:claude-sonnet-5-6",
}

_ROLES = ("planner", "executor", "judge", "writer")

ModelChoice = str | Chat


@dataclass(frozen=True)
class ModelExecutor:
    """A model that works on subgoals with tools, for `Agent(executors=)`.

    Args:
        model: The agent's by default.
        tools: By default the agent's, and the supplied ones that the goal calls for.
        instructions: Added to its system prompt.
        description: Tells the planner when to choose it. By default, the first line of
            `instructions`.
        max_turns: Turns in one attempt. In the last it must finish.
        native_tools: Whether the model makes tool calls itself, if its profile is wrong.

    Example:
        ```python
        from oncourse import Agent, ModelExecutor

        skim = ModelExecutor("claude-haiku-5-5", description="Looks up one simple fact.")
        agent = Agent(executors={"default": "claude-sonnet-5-6", "skim": skim})
        ```
    """

    model: ModelChoice | None = None
    tools: Sequence[Any] | None = None
    instructions: str = ""
    description: str = ""
    max_turns: int = 40
    native_tools: bool | None = None


def _offline_executor(brief: Brief) -> Artifact:
    """Searches the sources and returns the best passages word for word."""
    if brief.goal.columns and brief.subgoal.item:
        return labelled_cells(read(brief.subgoal.item), brief.goal.columns)
    task = brief.subgoal.task
    found = best_passages(task, search, brief.attempt)
    return with_news(found, task, search_new(subject(task))) if brief.changed else found


@dataclass
class RoleResolver:
    """Fills the roles. `make` builds each model, from its choice and its role."""

    model: ModelChoice | None
    make: Callable[[ModelChoice, str], Model] = Model
    names: dict[str, str] = field(default_factory=dict)
    models: list[Model] = field(default_factory=list)
    toolsets: list[Toolset] = field(default_factory=list)

    def roles(self, arguments: Mapping[str, Any]) -> Roles:
        """The roles for these arguments of `Agent`."""
        planner, executors, judge = map(arguments.get, ("planner", "executors", "judge"))
        checks, tools = arguments.get("checks", ()), arguments.get("tools", ())
        names = list(executors) if isinstance(executors, Mapping) else []
        if executors is not None and not (names and all(isinstance(n, str) for n in names)):
            raise InputError('`executors` maps names to executors, as in {"default": reader}.')
        named = executors or {"default": ModelExecutor()}
        chosen = {name: self._executor(name, each) for name, each in named.items()}
        judges = self.judges(judge, checks)
        writer = arguments.get("writer")
        own_writer = writer if callable(writer) and not _is_model(writer) else None
        writes = self._writer(None if own_writer else writer, arguments)
        usual = "default" if "default" in chosen else next(iter(chosen))
        steps = _steps(arguments.get("steps", ()))
        plans, instructions = self._planner(planner, usual), _instructions(arguments)
        # An executor of any kind gets them in its brief.
        for_executors = instructions.pop("executor", "")
        for model in self.models:
            model.instructions = instructions.get(model.role, "")
        return Roles(
            plans,
            chosen,
            judges,
            writes,
            self._tools(tools),
            steps,
            Retrievers.of(arguments.get("sources", ())),
            own_writer=own_writer,
            output=_output(arguments.get("output"), writes),
            executor_instructions=for_executors,
        )

    def _writer(self, given: Any, arguments: Mapping[str, Any]) -> Model | None:
        """The model given; failing that, the planner's, or the one that fills the other roles."""
        roles = [arguments.get(role) for role in ("planner", "executors", "judge")]
        if given is None:
            given = roles[0] if _is_model(roles[0]) else self.model
        if given is None and any(role is None for role in roles):
            given = DEFAULTS["planner"]
        return None if given is None else self._model(given, "writer")

    def _tools(self, given: Any) -> Toolset:
        self.toolsets.append(toolset := Toolset(given))
        return toolset

    def judges(self, judge: Any, checks: Sequence[Callable[..., Any]]) -> JudgeChain:
        if not (isinstance(checks, list | tuple) and all(map(callable, checks))):
            raise InputError("`checks` is a list of functions of a case, as in checks=[is_recent].")
        return JudgeChain(self._judge(judge), [FunctionJudge(check) for check in checks])

    def connect(self, before: Setup | None = None) -> dict[str, int]:
        """Connect each role's model and return its context size, so a missing key fails early."""
        if self.names["judge"] == EMBEDDING:
            embedder(download=True)
        for model in (each for first in self.models for each in first.in_order):
            known = before.abilities.get(model.role, []) if before else []
            model.last_known = next((each for each in known if each.model == model.name), None)
        return {model.role: model.profile.window for model in self.models}

    def abilities(self) -> dict[str, list[Abilities]]:
        by_role: dict[str, list[Abilities]] = {}
        for model in self.models:
            by_role.setdefault(model.role, []).extend(each.abilities for each in model.in_order)
        return by_role

    def optional_calls(self) -> list[str]:
        models = {model.role: model for model in self.models}
        return [
            call
            for call, role in OPTIONAL_CALLS.items()
            if role in models and models[role].can_be_asked(call)
        ]

    def listed_judge(self) -> bool:
        return any(model.role == "judge" and model.has_listed_verdicts for model in self.models)

    def _model(self, given: ModelChoice | None, role: str) -> Model | None:
        """The role's model, or None if it is offline."""
        choice = next(c for c in (given, self.model, DEFAULTS.get(role)) if c is not None)
        if not _is_model(choice):
            raise InputError(
                f'The {role} cannot be {type(choice).__name__}. A model is "provider:name", '
                '"offline" or a LangChain chat model.'
            )
        if choice == EMBEDDING:
            raise InputError(
                '"embedding" can only judge. Use judge="embedding" (--judge embedding).'
            )
        if choice == OFFLINE:
            self.names.setdefault(role, OFFLINE)
            return None
        self.models.append(model := self.make(choice, role))
        self.names.setdefault(role, model.name)
        return model

    def _planner(self, given: Any, executor: str) -> Planner:
        if given is None or _is_model(given):
            model = self._model(given, "planner")
            offline = FunctionPlanner(partial(offline_plan, executor=executor))
            return ModelPlanner(model) if model else offline
        self.names["planner"] = OWN_CODE
        return FunctionPlanner(given) if callable(given) else FixedPlanner(as_subgoals(given))

    def _judge(self, given: Any) -> Judge:
        if callable(given) and not _is_model(given):
            self.names["judge"] = OWN_CODE
            return FunctionJudge(given)
        if given == EMBEDDING:
            self.names["judge"] = EMBEDDING
            return FunctionJudge(embedding_judge, Grade.REWORDED)
        model = self._model(given, "judge")
        return ModelJudge(model) if model else FunctionJudge(lexical_judge, Grade.NONE)

    def _executor(self, name: str, given: Any) -> Executor:
        if _is_model(given):
            given = ModelExecutor(given)
        if isinstance(given, ModelExecutor):
            if not (model := self._model(given.model, "executor")):
                return FunctionExecutor(_offline_executor, is_free=True)
            tools = None if given.tools is None else self._tools(given.tools)
            about = given.description or given.instructions.partition("\n")[0][:200]
            model.native_tools = given.native_tools
            return ModelLoop(model, tools, given.instructions, given.max_turns, about)
        self.names.setdefault("executor", OWN_CODE)
        if isinstance(given, Executor):
            return given
        if isinstance(given, StateGraph):
            raise InputError(f"The graph given as the executor {name} needs `.compile()`.")
        if isinstance(given, Pregel):
            return GraphExecutor(name, given)
        if callable(given):
            return FunctionExecutor(given)
        raise InputError(
            f"The executor {name} cannot be {type(given).__name__}. Give a function of a brief, "
            "a model, a ModelExecutor, a compiled graph or a Command."
        )


def _steps(given: Any) -> dict[str, Step]:
    if not (isinstance(given, list | tuple) and all(isinstance(each, Step) for each in given)):
        raise InputError(
            '`steps` is a list, as in steps=[Step("critic", critic, before="report")].'
        )
    taken = ["start", "end", *(node.name for node in FLOW)]
    for step in given:
        if step.name in taken:
            raise InputError(f"The step name {step.name} is taken. Choose another.")
        taken.append(step.name)
    return {step.name: step for step in given}


def _instructions(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Each role's instructions, as a prompt has them."""
    given = arguments.get("instructions", {})
    if not (isinstance(given, Mapping) and given.keys() <= set(_ROLES)):
        raise InputError(
            f"`instructions` maps any of {', '.join(_ROLES)} to text, as in "
            '{"writer": "Be brief."}.'
        )
    for role, text in given.items():
        if not (isinstance(text, str) and len(text) <= MAX_TEXT):
            raise InputError(
                f"The {role}'s instructions are text of up to {MAX_TEXT:,} characters."
            )
    return {
        role: prompt("instructions", instructions=text.strip())
        for role, text in given.items()
        if text.strip()
    }


def _output(given: Any, writer: Model | None) -> type[BaseModel] | None:
    if given is None:
        return None
    if not (isinstance(given, type) and issubclass(given, BaseModel)):
        raise InputError("`output` is a subclass of pydantic's BaseModel, as in output=Ranking.")
    try:
        schema = given.model_json_schema()
    except PydanticUserError as error:
        why = error.message.partition("\n")[0]
        raise InputError(f"The output {given.__name__} cannot be given as JSON: {why}") from None
    if issubclass(given, RootModel) and schema.get("type") != "object":
        raise InputError(f"The output {given.__name__} needs fields. Put its value in one.")
    if writer is None:
        raise InputError("Only a model can fill `output`. Give one as `model` or as `writer`.")
    return given


def _is_model(given: Any) -> bool:
    return isinstance(given, str) or is_chat_model(given)
