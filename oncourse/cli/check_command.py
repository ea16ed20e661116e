"""The `oncourse check` command, which tries a model before a run depends on it."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncourse.cli import flags
from oncourse.cli.options import AsJson
from oncourse.cli.output import say, say_json
from oncourse.records.errors import InputError
from oncourse.text.bounded import count

if TYPE_CHECKING:
    from oncourse.agent.model_check import Trial
    from oncourse.models.chat_model import Model
    from oncourse.records.usage import Usage


def check(
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="M", help="Repeatable. By default, the default models."),
    ] = None,
    context_window: flags.ContextWindow = None,
    effort: flags.Effort = None,
    as_json: AsJson = False,
) -> None:
    """Try a model, and say what works and what that cost.

    It makes one small real request of each kind that a run makes, and exits 1 if any fails.
    """
    from oncourse.agent.roles import DEFAULTS, EMBEDDING, OFFLINE
    from oncourse.agent.settings import Settings
    from oncourse.models.chat_model import Model
    from oncourse.system.blocking import run_sync
    from oncourse.system.secrets import guard

    if "=" in f"{context_window}{effort}":
        raise InputError("A check tries a model in every role. Give one value, with no ROLE=.")
    settings = Settings.checked({"context_window": context_window, "effort": effort})
    names = dict.fromkeys(models or DEFAULTS.values())
    if no_model := names.keys() & {OFFLINE, EMBEDDING}:
        raise InputError(f"{min(no_model)} makes no requests. Give --model PROVIDER:NAME.")
    guard()
    chosen = [Model(name, "planner") for name in names]
    for model in chosen:
        settings.apply_to(model)
        model.connect()  # A missing key is an error before anything is spent.
    results = [run_sync(_check(model, quiet=as_json)) for model in chosen]
    works = all(each["ok"] for each in results)
    if as_json:
        say_json({"ok": works, "models": results})
    raise typer.Exit(0 if works else 1)


async def _check(model: "Model", quiet: bool) -> dict[str, Any]:
    from oncourse.agent.model_check import ModelCheck
    from oncourse.records.usage import Usage
    from oncourse.views.model_summary import abilities_line

    def show(text: str) -> None:
        if not quiet:
            say(text)

    show(f"{model.name} ({abilities_line(model.abilities, model.effort)})")
    trials: list[Trial] = []
    async for trial in ModelCheck(model).trials():
        trials.append(trial)
        about = trial.why or (_cost(trial.usage) if trial.usage.calls else "")
        show(f"  {trial.outcome:<7}  {trial.request:<11}  {about}".rstrip())
    total, passed = sum((t.usage for t in trials), Usage()), sum(t.outcome == "ok" for t in trials)
    show(f"{passed} of {len(trials)} kinds of request work. Spent {_cost(total)}.")
    works = passed == len(trials)
    return {"ok": works, **model.abilities.model_dump(), "trials": trials, "usage": total}


def _cost(usage: "Usage") -> str:
    price = "at no known price" if usage.unpriced_calls else f"${usage.dollars:,.4f}"
    return f"{count(usage.tokens, 'token')}, {price}"
