"""The parameters that commands share, and finding the run that they name."""

from typing import TYPE_CHECKING, Annotated

import typer

from oncourse.records.errors import InputError

if TYPE_CHECKING:
    from oncourse.ledger.ledger import Ledger

RunId = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A run's id. The latest by default.")
]
HomePath = Annotated[
    str | None,
    typer.Option(
        "--home",
        envvar="ONCOURSE_HOME",
        metavar="DIR",
        help="Where runs are kept. ./.oncourse by default.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


def ledger_of(run_id: str | None, home: str | None) -> "Ledger":
    """The ledger of the run named, or of the latest. It needs no key and no agent."""
    from oncourse.agent.home import Home

    return Home(home).ledger(run_id)


def after_run(words: list[str], *names: str) -> tuple[str | None, list[str]]:
    """Split arguments into the RUN that may come first, and one for each of `names`."""
    if len(words) == len(names):
        return None, words
    if len(words) == len(names) + 1:
        return words[0], words[1:]
    fix = " Put quotes around text that has spaces." * (len(words) > len(names))
    raise InputError(f"Expected [RUN] {' '.join(names)}, but got {len(words)}.{fix}")
