"""The commands that need an agent: run, resume, retry, fork and replay."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncourse.cli import flags
from oncourse.cli.options import AsJson, HomePath, RunId, agents_ledger
from oncourse.cli.output import results_only, say, say_json, tell
from oncourse.records.errors import InputError
from oncourse.text.bounded import count

if TYPE_CHECKING:
    from oncourse.records.setup import Recipe


@flags.with_agent_flags
def run(
    goal: Annotated[str, typer.Argument(metavar="GOAL", hidden=True)],
    sources: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="A folder to read, besides the goal's own. Repeatable."),
    ] = None,
    *,
    depth: flags.Depth = None,
    length: flags.Length = None,
    language: flags.Language = None,
    recipe: "Recipe",
    no_wait: flags.NoWait = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Only make the run, for a worker or `serve` to drive.")
    ] = False,
    new_id: flags.NewId = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Start a run, and watch it until it ends or needs you.

    GOAL is a goal file, or a sentence in quotes. Ctrl-C stops the run, and `oncourse resume` goes
    on. It exits 0 completed, 1 error, 2 bad input, 3 paused or 4 incomplete.
    """
    from oncourse.agent.goal_input import read_goal

    keys = {"depth": depth, "length": length, "language": language}
    wanted = read_goal(goal).model_copy(update={k: v for k, v in keys.items() if v is not None})
    if sources:
        if not all(each.strip() for each in sources):
            raise InputError("--sources got an empty name. Name a folder, or . for this one.")
        added = (str(Path(each).expanduser().absolute()) for each in sources)
        wanted = wanted.model_copy(update={"sources": [*dict.fromkeys([*wanted.sources, *added])]})

    from oncourse.agent.stored_agent import from_recipe
    from oncourse.cli.foreground import conclude, drive_in_foreground, report_queued

    with results_only():
        made = from_recipe(recipe, home=home)
        if not (recipe.agent or wanted.sources or wanted.web):
            made.setup(wanted.budget)  # A missing key is the first thing to fix.
            raise InputError(
                "The goal gives nothing to read. Pass --sources DIR, or put `sources: [DIR]` or "
                "`web: true` in its front matter."
            )
        run_id = made.home.new_id() if new_id is None else new_id
        if detach:
            ledger = made.make(wanted, run_id)
        else:
            work = made.start(wanted, run_id, wait=not (no_wait or made.settings.batch))
            stop = drive_in_foreground(made.home.address, run_id, work)
    if detach:
        report_queued(ledger, as_json)
    else:
        conclude(made.home.address, run_id, as_json, stop)


@flags.with_agent_flags
def resume(
    run_id: RunId = None,
    *,
    recipe: "Recipe",
    no_wait: flags.NoWait = False,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Go on with a run from where it stopped.

    It remembers its agent and flags. Those given here replace them from now on.
    """
    from oncourse.cli.foreground import conclude, drive_in_foreground

    stop = None
    with results_only():
        ledger = agents_ledger(run_id, home, recipe)
        if ending := ledger.state.ending:
            tell(f"Run {ledger.run_id} has already ended ({ending}); there is nothing to resume.")
        else:
            from oncourse.agent.stored_agent import remembered

            work = remembered(ledger, recipe).resume(ledger, wait=not no_wait)
            stop = drive_in_foreground(ledger.store.address, ledger.run_id, work)
    conclude(ledger.store.address, ledger.run_id, as_json, stop)


@flags.with_agent_flags
def retry(
    run_id: RunId = None,
    subgoal: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Only this failed subgoal. Repeatable."),
    ] = None,
    *,
    recipe: "Recipe",
    no_wait: flags.NoWait = False,
    new_id: flags.NewId = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Redo only what failed in an ended run, as a new run.

    Accepted work and receipts are kept, and the first run is left as it is.
    """
    from oncourse.agent.stored_agent import remembered
    from oncourse.cli.foreground import conclude, drive_in_foreground

    with results_only():
        parent = agents_ledger(run_id, home, recipe)
        made = remembered(parent, recipe)
        new_id = made.home.new_id() if new_id is None else new_id
        work = made.retry(parent, subgoal or None, new_id, wait=not no_wait)
        stop = drive_in_foreground(parent.store.address, new_id, work)
    conclude(parent.store.address, new_id, as_json, stop)


@flags.with_agent_flags
def fork(
    run_id: RunId = None,
    checkpoint: flags.Checkpoint = None,
    goal: Annotated[
        str | None,
        typer.Option("--goal", metavar="GOAL", help="Another goal: a file, or a sentence."),
    ] = None,
    *,
    recipe: "Recipe",
    no_wait: flags.NoWait = False,
    new_id: flags.NewId = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Start a new run from a checkpoint of another.

    It starts from the last checkpoint by default. The first run is left as it is.
    """
    from oncourse.agent.stored_agent import remembered
    from oncourse.cli.foreground import conclude, drive_in_foreground

    with results_only():
        parent = agents_ledger(run_id, home, recipe)
        made = remembered(parent, recipe)
        new_id = made.home.new_id() if new_id is None else new_id
        work = made.fork(parent, checkpoint, goal, new_id, wait=not no_wait)
        stop = drive_in_foreground(parent.store.address, new_id, work)
    conclude(parent.store.address, new_id, as_json, stop)


def replay(
    run_id: RunId = None,
    checkpoint: flags.Checkpoint = None,
    agent: flags.AgentName = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Run the planner and the gate again on the record.

    It starts from the first checkpoint by default, needs no key and changes nothing. If anything
    comes out otherwise, it shows the first difference and exits 1.
    """
    from oncourse.agent.stored_agent import remembered
    from oncourse.system.blocking import run_sync

    recipe = flags.recipe_of({"agent": agent})
    with results_only():
        ledger = agents_ledger(run_id, home, recipe)
        replayed = run_sync(remembered(ledger, recipe).replay(ledger, checkpoint))
    steps = count(replayed.steps, "step")
    if as_json:
        say_json(replayed)
    elif replayed.identical:
        say(f"Identical: {steps} of {ledger.run_id} came out as recorded.")
    else:
        say(f"Different, after {steps} that agreed.\n{replayed.difference}")
    raise typer.Exit(0 if replayed.identical else 1)
