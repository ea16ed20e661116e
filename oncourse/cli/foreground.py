"""Drives a run in the foreground: shows progress, stops on a signal, and reports the outcome."""

import asyncio
import os
import re
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, NoReturn

import typer

from oncourse.agent.run import Run, summary_of
from oncourse.cli.output import say, say_json, tell
from oncourse.cli.progress import watching
from oncourse.cli.screen import show_answer, show_brief
from oncourse.journal.trace_export import exporting
from oncourse.ledger.address import Address
from oncourse.ledger.lease import server_lease
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import OncourseError, blame
from oncourse.report.citations import place
from oncourse.report.stored import body_and_quotes
from oncourse.runtime.home import Home
from oncourse.text.bounded import paragraphs
from oncourse.text.markdown import inline
from oncourse.views.next_command import command, retry_offer, serving
from oncourse.views.reentry import brief_of, totals

_STOPS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
_EXITS = {"completed": 0, "incomplete": 4, "abandoned": 4, "superseded": 4}
_PAUSED = 3
_SIGNALLED = 128
_ANSWER_LINES = 60
_SOURCES = 20


def drive_in_foreground(home: Address, run_id: str, work: Coroutine[Any, Any, Run]) -> int | None:
    """Drive the run with its progress on show. Returns the signal that stopped it, if one did."""
    stops: list[int] = []
    with exporting(tell), asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)

        def stop(number: int, frame: object) -> None:
            stops.append(number)
            if len(stops) == 1:
                loop.call_soon_threadsafe(task.cancel)
                return
            # Some code ignores cancellation. The ledger survives a crash, so just exit.
            may_be_served = home.is_postgres or server_lease(Path(home.name)).holder()
            verb = "status" if may_be_served else "resume"
            os.write(2, f"\nStopped. Next: {command(home, verb, run_id)}\n".encode())
            os._exit(_SIGNALLED + number)

        # A signal that is ignored, as under nohup, stays ignored.
        heard = (each for each in _STOPS if signal.getsignal(each) != signal.SIG_IGN)
        before = {each: signal.signal(each, stop) for each in heard}
        try:
            with watching(home, run_id):
                loop.run_until_complete(task)
        except asyncio.CancelledError:
            if not stops:
                raise
            return stops[0]
        except SystemExit as error:
            # A node of a user's graph exited. Its exit status, even 0, must not become the run's.
            go_on = command(home, "resume", run_id)
            raise OncourseError(
                f"Your code raised {blame(error)}. Once that is mended: {go_on}"
            ) from error
        except Exception as error:
            if not isinstance(error, OncourseError) and run_id in Home(home).ids():
                go_on = command(home, "resume", run_id)
                error.add_note(f"Nothing is lost. Once this is mended: {go_on}")
            raise
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
    return None


def report_queued(ledger: Ledger, as_json: bool) -> None:
    """Say that a run has been made, and is left to another process."""
    home, run = ledger.store.address, Run(ledger)
    if as_json:
        return say_json(summary_of(run))
    if server := serving(ledger):
        say(f"Made run {run.id}. {server} is running, and will start it.")
    else:
        driver = command(home, "worker" if home.is_postgres else "serve")
        say(f"Made run {run.id}. It starts once `{driver}` is running.")
    return say(f"Next: {command(home, 'status', run.id)}")


def conclude(home: Address, run_id: str, as_json: bool, stop: int | None) -> NoReturn:
    """Print the answer if the run has one, or else the re-entry brief, and exit by its status."""
    if stop and run_id not in Home(home).ids():
        tell(said := "Stopped before the run was made. Give the same command to start again.")
        if as_json:
            say_json({"error": said})
        raise typer.Exit(_SIGNALLED + stop)
    ledger = Home(home).ledger(run_id)
    run = Run(ledger)
    if as_json:
        say_json(summary_of(run))
    if stop and not ledger.state.ending:
        tell(totals(ledger.state))
        _tell_how_it_goes_on(ledger)
        raise typer.Exit(_SIGNALLED + stop)
    if not as_json:
        _show(ledger, run)
    raise typer.Exit(_EXITS.get(run.status, _PAUSED))


def _tell_how_it_goes_on(ledger: Ledger) -> None:
    home, run_id = ledger.store.address, ledger.run_id
    hold = f"To hold it: {command(home, 'pause', run_id)}"
    is_held = any(paused.holds == "run" for paused in ledger.state.holds())
    if not is_held and (server := serving(ledger)):
        tell(f"Stopped here; nothing is lost. {server} goes on with it. {hold}")
        return
    tell(f"Stopped; nothing is lost. To go on: {command(home, 'resume', run_id)}")
    if home.is_postgres and not is_held:
        tell(f"Any worker goes on with it. {hold}")


def _show(ledger: Ledger, run: Run) -> None:
    if run.report:
        show_answer(_answer(ledger))
        say(f"\n{totals(ledger.state)}")
        if offer := retry_offer(ledger):
            say(offer)
        if ledger.state.plan.goal.columns:
            say(f"Table: {_near(run.folder / 'table.csv')}")
        say(f"Report: {_near(run.folder / 'report.md')}")
    else:
        show_brief(brief_of(ledger))


def _answer(ledger: Ledger) -> str:
    """The report, or its first screenful, with the sources that are cited there."""
    body, quotes = body_and_quotes(ledger)
    lines = body.strip().split("\n")
    shown = "\n".join(lines[:_ANSWER_LINES])
    if lines[_ANSWER_LINES:]:
        shown = re.sub(r"(?:\n+#+ .*)*\s*\Z", "", shown) + "\n\n(The rest is in the report.)"
    cited = sorted(quotes.keys() & map(int, re.findall(r"(?<!\\)\[(\d{1,9})\]", shown)))
    listed = [
        f"- [{n}] {inline(quotes[n].call or quotes[n].uri)}{place(quotes[n])}"
        for n in cited[:_SOURCES]
    ]
    if cited[_SOURCES:]:
        listed.append("- The rest are in the report.")
    return paragraphs(shown, "## Sources" if listed else "", "\n".join(listed))


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
