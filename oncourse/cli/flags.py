"""The flags that put an agent together, and the recipe that they add up to."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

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


Model = Annotated[
    str | None,
    Option("--model", metavar="M", help="provider:name or offline, for each role not given."),
]
Planner = Annotated[
    str | None, Option("--planner", metavar="M", help="The model that plans and writes.")
]
Executor = Annotated[
    str | None, Option("--executor", metavar="M", help="The model that works on subgoals.")
]
Judge = Annotated[str | None, Option("--judge", metavar="M", help="The model that judges.")]
AgentName = Annotated[
    str | None,
    Option("--agent", metavar="MODULE:NAME", help="Your own Agent. Other flags are laid over it."),
]
Budget = Annotated[
    str | None,
    Option(
        "--budget",
        metavar="LIMIT",
        help="The total: 20 (dollars), '2M tokens', '500 calls', 8h or '$20, 8h'.",
    ),
]
Concurrency = Annotated[
    int | None,
    Option(
        "--concurrency", metavar="N", callback=_positive, help="Subgoals at once. 4 by default."
    ),
]
MaxAttempts = Annotated[
    int | None,
    Option(
        "--max-attempts", metavar="N", callback=_positive, help="Tries for a subgoal. 3 by default."
    ),
]
Timeout = Annotated[
    str | None,
    Option(
        "--timeout",
        metavar="TIME",
        callback=_duration,
        help="For one attempt: 90 or 2h. 30 minutes by default.",
    ),
]
ReviewPlan = Annotated[
    bool | None,
    Option(
        "--review-plan/--no-review-plan",
        show_default=False,
        help="Pause for approval of the plan before executors start.",
    ),
]
OnPause = Annotated[
    str | None,
    Option("--on-pause", metavar="CMD", help="A shell command to run once for each pause."),
]
NoWait = Annotated[bool, Option("--no-wait", help="Exit instead of sleeping through a timer.")]
NewId = Annotated[str | None, Option("--id", metavar="ID", help="The new run's id.")]
Checkpoint = Annotated[
    str | None, Option("--checkpoint", metavar="N", help="The checkpoint to start from.")
]

_ARGUMENTS = (
    *("model", "planner", "judge", "budget", "concurrency", "max_attempts", "timeout"),
    *("review_plan", "on_pause"),
)


def recipe_of(flags: dict[str, Any]) -> "Recipe":
    """Only the flags that were given, so that a run keeps what it remembers for the rest."""
    from oncourse.records.setup import Recipe

    arguments = {name: flags[name] for name in _ARGUMENTS if flags.get(name) is not None}
    if flags.get("executor") is not None:
        arguments["executors"] = {"default": flags["executor"]}
    if "budget" in arguments and not arguments["budget"].strip("0., "):
        raise InputError(
            f"--budget got {arguments['budget']!r}. A shell takes $20 for a variable: write 20, "
            "or '$20' in single quotes."
        )
    agent = flags.get("agent")
    return Recipe(arguments=arguments, agent=agent, directory=agent and str(Path.cwd()))
