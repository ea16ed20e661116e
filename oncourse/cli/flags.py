"""The command-line flags that configure an agent, and their conversion to a `Recipe`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, CallbackParam, Option

from oncourse.records.errors import InputError

if TYPE_CHECKING:
    from oncourse.records.setup import Recipe


def _positive(number: int | None) -> int | None:
    if number is not None and number < 1:
        raise BadParameter("it must be 1 or more")
    return number


def _duration(text: str | None) -> str | None:
    from oncourse.records.budget import Budget

    try:
        if text is None or Budget(time=text).time:
            return text
    except ValueError:
        pass
    raise BadParameter("write a length of time, like 90 (seconds), 20m or 2h")


def _goal_key(flag: CallbackParam, text: str | None) -> str | None:
    """Checks a flag as the goal's key of the same name is checked."""
    from pydantic import ValidationError

    from oncourse.records.goal import Goal

    try:
        if text is not None:
            Goal.model_validate({"objective": "any", flag.name: text})
    except ValidationError as error:
        raise BadParameter(error.errors()[0]["msg"].rpartition("; ")[2].rstrip(".")) from None
    return text


def _flag(kind: type, name: str, metavar: str, about: str, **more: Any) -> Any:
    return Annotated[kind | None, Option(name, metavar=metavar, help=about, **more)]


AgentName = Annotated[
    str | None,
    Option("--agent", metavar="MODULE:NAME", help="Your own Agent. Other flags are laid over it."),
]
ContextWindow = Annotated[
    str | None,
    Option("--context", metavar="TOKENS", help="The models' context: 200k, or executor=32768."),
]
Effort = Annotated[
    str | None,
    Option("--effort", metavar="LEVEL", help="How much models reason: high, or judge=low."),
]
# Keyed by parameter name. Each defaults to None, which means "not given".
_AGENT_FLAGS = {
    "model": _flag(str, "--model", "M", "provider:name or offline, for each role not given."),
    "planner": _flag(str, "--planner", "M", "The model that plans and writes."),
    "executor": _flag(str, "--executor", "M", "The model that works on subgoals."),
    "judge": _flag(str, "--judge", "M", "The model that judges."),
    "context_window": ContextWindow,
    "effort": Effort,
    "agent": AgentName,
    "budget": _flag(
        str,
        "--budget",
        "LIMIT",
        "The total: 20 (dollars), '2M tokens', '500 calls', 8h or '$20, 8h'.",
    ),
    "concurrency": _flag(
        int, "--concurrency", "N", "Subgoals at once. 4 by default.", callback=_positive
    ),
    "max_attempts": _flag(
        int, "--max-attempts", "N", "Tries for a subgoal. 3 by default.", callback=_positive
    ),
    "timeout": _flag(
        str,
        "--timeout",
        "TIME",
        "For one attempt: 90 or 2h. 30 minutes by default.",
        callback=_duration,
    ),
    "review_plan": _flag(
        bool,
        "--review-plan/--no-review-plan",
        "",
        "Pause for approval of the plan before executors start.",
        show_default=False,
    ),
    "clarify": _flag(
        bool,
        "--clarify/--no-clarify",
        "",
        "Before planning, pause to ask what is unclear in the goal.",
        show_default=False,
    ),
    "batch": _flag(
        bool,
        "--batch/--no-batch",
        "",
        "Send Claude's calls in batches: half the price, and up to a day's wait for each.",
        show_default=False,
    ),
    "on_pause": _flag(str, "--on-pause", "CMD", "A shell command to run once for each pause."),
}
Depth = Annotated[
    str | None,
    Option("--depth", metavar="DEPTH", callback=_goal_key, help="quick, normal or deep."),
]
Length = Annotated[
    str | None,
    Option("--length", metavar="WORDS", callback=_goal_key, help="About how long a report."),
]
Language = Annotated[
    str | None,
    Option("--language", metavar="NAME", callback=_goal_key, help="The report's language."),
]
NoWait = Annotated[bool, Option("--no-wait", help="Exit instead of sleeping through a timer.")]
NewId = Annotated[str | None, Option("--id", metavar="ID", help="The new run's id.")]
Checkpoint = Annotated[
    str | None, Option("--checkpoint", metavar="N", help="The checkpoint to start from.")
]


def with_agent_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `recipe` parameter with the agent flags, and pass them as a `Recipe`."""
    parameters = list(signature(command).parameters.values())
    at = [each.name for each in parameters].index("recipe")
    parameters[at : at + 1] = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _AGENT_FLAGS.items()
    ]

    @wraps(command)
    def call(**given: Any) -> None:
        command(recipe=recipe_of({name: given.pop(name) for name in _AGENT_FLAGS}), **given)

    call.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def recipe_of(flags: dict[str, Any]) -> "Recipe":
    """A recipe of only the flags given, so that a run keeps its stored values for the rest."""
    from oncourse.records.setup import Recipe

    arguments = {name: value for name, value in flags.items() if value is not None}
    if "executor" in arguments:
        arguments["executors"] = {"default": arguments.pop("executor")}
    if "budget" in arguments and not arguments["budget"].strip("0., "):
        raise InputError(
            f"--budget got {arguments['budget']!r}. A shell takes $20 for a variable: write 20, "
            "or '$20' in single quotes."
        )
    agent = arguments.pop("agent", None)
    return Recipe(arguments=arguments, agent=agent, directory=agent and str(Path.cwd()))
