"""The `oncourse worker` command, which works on the runs of a home in Postgres."""

import signal
import time
from contextlib import suppress
from typing import Annotated, cast

import typer

from oncourse.cli.options import AsJson, HomePath, HostedAgent, hosted
from oncourse.cli.output import results_only, say, say_json, tell
from oncourse.records.errors import InputError

_TICK_SECONDS = 0.5


def worker(
    agent: HostedAgent = None,
    concurrency: Annotated[
        int, typer.Option("--concurrency", metavar="N", min=1, help="Attempts of one run at once.")
    ] = 8,
    max_runs: Annotated[
        int, typer.Option("--max-runs", metavar="N", min=1, help="Runs to work on at once.")
    ] = 8,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Work on the runs of a home in Postgres.

    It takes planners and attempts from their queues, and takes over from processes that have died.
    Start one on each machine. Ctrl-C returns its work to the queue.
    """

    if not hasattr(signal, "SIGHUP"):
        raise InputError(
            "A worker needs the processes and signals of Linux or macOS. On Windows, run it in WSL."
        )
    place, recipe = hosted(home, agent)
    if not place.address.is_postgres:
        raise InputError(
            f"Workers need a home in Postgres, and {place.address} is a folder. Pass --home "
            "postgresql://USER@HOST/DATABASE, or use `oncourse serve` on this one."
        )
    store = place.store

    from oncourse.agent.hosting import supervisor_for
    from oncourse.ledger.lease import this_process
    from oncourse.ledger.postgres.backend import Postgres

    supervisor = supervisor_for(place, recipe, max_runs, tell, slots=concurrency)
    # Raise rather than set a flag, since the loop may be blocked waiting for the database.
    for each in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        cast(Postgres, store.db).member.present("all" if agent else "recipes"),
    ):
        try:
            if as_json:
                say_json(
                    {"worker": this_process(), "home": str(store.address), "folder": store.home}
                )
            else:
                say(f"Working on {store.address}. This machine's files are in {store.home}.")
            with results_only():
                while True:
                    supervisor.tick()
                    time.sleep(_TICK_SECONDS)
        finally:
            supervisor.stop()
    tell("Stopped; nothing is lost. Its work goes to other workers, or to the next one started.")
