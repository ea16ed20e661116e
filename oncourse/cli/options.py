"""The parameters that commands share, and finding the run that they name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncourse.cli.output import results_only, tell
from oncourse.records.errors import InputError
from oncourse.text.bounded import count

if TYPE_CHECKING:
    from oncourse.agent.run import Run
    from oncourse.ledger.ledger import Ledger
    from oncourse.records.setup import Recipe
    from oncourse.runtime.home import Home


def _folder(path: str | None) -> str | None:
    if path and Path(path).expanduser().is_file():
        raise InputError(f"The home {path} is a file. Name the folder that holds the runs.")
    return path


RunId = Annotated[str | None, typer.Argument(metavar="[RUN]", hidden=True)]
HomePath = Annotated[
    str | None,
    typer.Option(
        "--home",
        envvar="ONCOURSE_HOME",
        show_envvar=False,
        metavar="HOME",
        callback=_folder,
        help="A folder or a Postgres URL for runs. $ONCOURSE_HOME or ./.oncourse by default.",
    ),
]
HostedAgent = Annotated[
    str | None,
    typer.Option(
        "--agent", metavar="MODULE:NAME", help="The Agent for runs that Python code started."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


def ledger_of(run_id: str | None, home: str | None) -> "Ledger":
    """The ledger of the run named, or of the latest. It needs no key and no agent."""
    from oncourse.runtime.home import Home

    return Home(home).ledger(run_id)


def after_run(words: list[str], *names: str) -> tuple[str | None, list[str]]:
    """Split arguments into the RUN that may come first, and one for each of `names`."""
    if len(words) == len(names):
        return None, words
    if len(words) == len(names) + 1:
        return words[0], words[1:]
    wanted = f"Expected [RUN] {' '.join(names)}, but got {count(len(words), 'argument')}."
    if len(words) < len(names):
        raise InputError(f"{wanted} `oncourse status` shows the command to type.")
    raise InputError(f"{wanted} Put quotes around text that has spaces.")


def hosted(home: str | None, agent: str | None) -> "tuple[Home, Recipe]":
    """The home that `serve` or `worker` runs on, and the recipe of its `--agent`."""
    from oncourse.records.setup import Recipe
    from oncourse.runtime.home import Home

    if not agent:
        return Home(home), Recipe()
    from oncourse.agent.stored_agent import from_recipe

    recipe = Recipe(agent=agent, directory=str(Path.cwd()))
    with results_only():
        return from_recipe(recipe, home=home).home, recipe


def open_run(run_id: str | None, home: str | None) -> tuple["Ledger", "Run"]:
    from oncourse.agent.run import Run

    ledger = ledger_of(run_id, home)
    return ledger, Run(ledger)


def agents_ledger(run_id: str | None, home: str | None, recipe: "Recipe") -> "Ledger":
    """With no home given, an agent's runs are in the home that its code names."""
    if recipe.agent and not home:
        from oncourse.agent.stored_agent import from_recipe

        return from_recipe(recipe).home.ledger(run_id)
    return ledger_of(run_id, home)


def fetch_files(ledger: "Ledger") -> None:
    """On Postgres, bring this machine's copy of a run's folder up to date, and say where it is."""
    from oncourse.agent.run import Run

    if ledger.store.shared:
        tell(f"Its files on this machine are up to date: {Run(ledger).folder}")
