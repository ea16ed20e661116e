"""The commands that read a run's past: log, show and checkpoints."""

from typing import Annotated

import typer

from oncourse.cli.options import AsJson, HomePath, RunId, after_run, ledger_of, open_run
from oncourse.cli.output import say, say_json, say_lines, tell
from oncourse.records.errors import InputError
from oncourse.text.bounded import paragraphs


def log(
    run_id: RunId = None,
    subgoal: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this subgoal's events.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="KIND", help="Only this kind, such as merged. Repeatable."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="From a time (14:30, 2026-03-01) or an age (2h)."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Up to and including a time or an age.")
    ] = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """List a run's events, oldest first."""
    from oncourse.cli.times import span
    from oncourse.views.transcript import log_line

    ledger, run = open_run(run_id, home)
    if subgoal is not None and subgoal not in ledger.state.plan.entries:
        raise InputError(
            f"Run {ledger.run_id} has no subgoal {subgoal!r}. `oncourse status` lists them."
        )
    now = ledger.clock.now()
    events = run.events(
        subgoal=subgoal,
        kind=[name.strip() for each in kind or () for name in each.split(",")],
        since=None if since is None else span(since, now)[0],
        until=None if until is None else span(until, now)[1],
    )
    if as_json:
        say_json(events)
    elif events:
        say_lines(map(log_line, events))
    else:
        tell(f"No event of {ledger.run_id} matches.")


def show(
    words: Annotated[list[str], typer.Argument(metavar="[RUN] EVENT", hidden=True)],
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Show one event whole: prompt, reply, result or verdict.

    EVENT is the number at the start of a line of `oncourse log`.
    """
    from oncourse.views.transcript import event_at, log_line, parts_of

    run_id, (number,) = after_run(words, "EVENT")
    ledger = ledger_of(run_id, home)
    event = event_at(ledger, number)
    parts = parts_of(ledger, event)
    if as_json:
        say_json({**event.model_dump(mode="json"), "parts": parts})
    else:
        titled = (f"--- {title} ---\n{text}" for title, text in parts.items())
        say(paragraphs(log_line(event).lstrip(), *titled))


def checkpoints(run_id: RunId = None, home: HomePath = None, as_json: AsJson = False) -> None:
    """List the points that a run can be replayed or forked from."""
    points = open_run(run_id, home)[1].checkpoints()
    if as_json:
        say_json(points)
    else:
        say_lines(f"{p.id:>5}  {p.at.astimezone():%Y-%m-%d %H:%M:%S}  {p.summary}" for p in points)
