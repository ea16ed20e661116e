"""The `oncourse serve` command, which keeps a home's runs going and serves the web page."""

from contextlib import ExitStack
from importlib.util import find_spec
from typing import Annotated

import typer

from oncourse.cli.options import AsJson, HomePath, HostedAgent, hosted
from oncourse.cli.output import results_only, say, say_json, tell
from oncourse.records.errors import InputError


def serve(
    port: Annotated[
        int,
        typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes any free port."),
    ] = 8765,
    agent: HostedAgent = None,
    max_runs: Annotated[
        int, typer.Option("--max-runs", metavar="N", min=1, help="Runs to drive at once.")
    ] = 8,
    sources: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A folder that the page offers as a source. Repeatable."),
    ] = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Keep runs going, and serve a page to start and steer them.

    It resumes interrupted runs, wakes timers, goes on after an answer or an edit, and starts
    scheduled goals. It prints the page's address, which has its token in it.
    """
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("`oncourse serve` needs an extra: pip install 'oncourse[web]'")
    from oncourse.web.server import serve_home

    place, recipe = hosted(home, agent)

    with ExitStack() as rest:

        def announce(url: str) -> None:
            if as_json:
                say_json({"url": url, "home": str(place.address)})
            else:
                say(f"Serving {place.address}. Open this, and keep it to yourself:\n{url}")
            rest.enter_context(results_only())

        serve_home(place, port, announce, tell, recipe, max_runs, sources or ())
