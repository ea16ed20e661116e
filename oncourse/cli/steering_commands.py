"""The commands that change a run, from answer and note to archive and delete."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncourse.cli.options import AsJson, HomePath, RunId, after_run, open_run
from oncourse.cli.output import say, say_json
from oncourse.records.errors import InputError
from oncourse.text.bounded import count

if TYPE_CHECKING:
    from oncourse.agent.run import Run
    from oncourse.ledger.ledger import Ledger
    from oncourse.records.pause import Pause

Why = Annotated[str, typer.Option(metavar="TEXT", help="The reason, for the record.")]

_CHOICES = dict.fromkeys(("yes", "y", "true", "approve"), True)
_CHOICES |= dict.fromkeys(("no", "n", "false", "refuse"), False)


def answer(
    words: Annotated[list[str], typer.Argument(metavar="[RUN] PAUSE VALUE", hidden=True)],
    structured: Annotated[
        bool, typer.Option("--structured", help="Read VALUE as JSON, not as text.")
    ] = False,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Answer a pause.

    VALUE is yes or no for an approval, done or retry for an uncertain effect, the new total for a
    budget, and otherwise text. Put -- before a VALUE that starts with a dash.
    """
    run_id, (name, text) = after_run(words, "PAUSE", "VALUE")
    ledger, run = open_run(run_id, home)
    paused = ledger.state.raised.get(name)
    if not (paused or run_id or run.pauses):
        raise InputError(
            f"The latest run, {run.id}, has no open pause. Name the run before the pause; "
            "`oncourse list` shows those that are paused."
        )
    run.answer(name, _json(text) if structured else _value(paused.pause if paused else None, text))
    _done(ledger, run, f"Answered {name}.", as_json)


def _value(pause: "Pause | None", text: str) -> Any:
    word = text.strip().lower()
    if pause and pause.kind == "approval":
        if word not in _CHOICES:
            raise InputError(f"Pause {pause.id} is an approval: answer yes or no.")
        return _CHOICES[word]
    return word if pause and pause.kind == "uncertain" else text


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"VALUE is not JSON ({error}). Fix it, or drop --structured.") from None


def note(
    words: Annotated[list[str], typer.Argument(metavar="[RUN] TEXT", hidden=True)],
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Tell the planner something.

    It plans again with the note in view. The goal stays as it is.
    """
    ledger, run, text = _open_with(words, "TEXT", home)
    run.note(text)
    _done(ledger, run, "Noted. The planner will plan again with it in view.", as_json)


def amend(
    words: Annotated[list[str], typer.Argument(metavar="[RUN] GOAL", hidden=True)],
    why: Why = "",
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Give a run a new version of its goal.

    GOAL, a file or a sentence, replaces the whole text. Settings that it leaves out stay.
    """
    ledger, run, goal = _open_with(words, "GOAL", home)
    before = ledger.state.latest_goal
    run.amend(goal, why)
    after = ledger.state.latest_goal
    said = "Amended. The work so far will be held to the new goal."
    # A sentence replaces the whole goal, which is easy to miss.
    for name, part in (("Done when", "done_when"), ("Constraints", "constraints")):
        if gone := len({*getattr(before, part)} - {*getattr(after, part)}):
            said += f'\nIt drops or rewords {count(gone, "item")} under "{name}".'
    _done(ledger, run, said, as_json)


def pause(run_id: RunId = None, home: HomePath = None, as_json: AsJson = False) -> None:
    """Stop a run once its calls in flight have finished."""
    ledger, run = open_run(run_id, home)
    run.pause()
    said = "It will stop after its calls in flight." if run.status == "running" else "Paused."
    _done(ledger, run, said, as_json, then="resume")


def close(
    run_id: RunId = None,
    status: Annotated[
        str, typer.Option("--as", metavar="STATUS", help="abandoned or superseded.")
    ] = "abandoned",
    why: Why = "",
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """End a run for good. It can still be read and forked."""
    ledger, run = open_run(run_id, home)
    run.close(status, why)  # type: ignore[arg-type]  # `close` checks it.
    _done(ledger, run, "Closed. Its accepted work can still be read.", as_json, then="report")


def archive(run_id: RunId = None, home: HomePath = None, as_json: AsJson = False) -> None:
    """Leave an ended run out of lists. Its record stays whole."""
    ledger, run = open_run(run_id, home)
    run.archive()
    _done(ledger, run, "Archived. `oncourse list --all` still shows it.", as_json)


def delete(
    run_id: Annotated[str, typer.Argument(metavar="RUN", hidden=True)],
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Remove a run for good, with all that only it used.

    This cannot be undone, so RUN has no default. Its forks and its series' memory stay whole.
    """
    ledger, run = open_run(run_id, home)
    series = ledger.state.plan.goal.series
    run.delete()
    if as_json:
        say_json({"id": run.id, "status": "deleted"})
    else:
        kept = (
            f" The series {series} keeps what it learnt; see `oncourse memory`." if series else ""
        )
        say(f"{run.id}: Deleted.{kept}")


def _open_with(words: list[str], name: str, home: str | None) -> tuple["Ledger", "Run", str]:
    run_id, (text,) = after_run(words, name)
    ledger, run = open_run(run_id, home)
    # Otherwise, with an argument missing, one run's id would become the goal of another.
    if run_id is None and text in ledger.store.runs():
        raise InputError(f"{text} is a run's id. Give the {name} after it.")
    return ledger, run, text


def _done(ledger: "Ledger", run: "Run", said: str, as_json: bool, then: str = "") -> None:
    from oncourse.views.next_command import command
    from oncourse.views.reentry import next_command

    step = command(ledger.store.address, then, run.id) if then else next_command(ledger)
    if as_json:
        say_json({"id": run.id, "status": run.status, "next": step})
    else:
        say(f"{run.id}: {said}\nNext: {step}")
