"""The commands that read what a run found: report and ask."""

from typing import Annotated

from typer import Argument, Option

from oncourse.cli import flags
from oncourse.cli.options import AsJson, HomePath, RunId, agents_ledger, fetch_files, hosted
from oncourse.cli.output import results_only, say, say_json, tell
from oncourse.cli.screen import show_answer
from oncourse.records.errors import InputError

Writer = Annotated[str | None, Option("--model", metavar="M", help="Another model for it.")]


def report(
    run_id: RunId = None,
    rewrite: Annotated[
        str | None,
        Option("--rewrite", metavar="HOW", help="Write it again in a fork, with no new research."),
    ] = None,
    model: Writer = None,
    agent: flags.AgentName = None,
    new_id: flags.NewId = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Print the report, or the accepted work so far.

    To have another form of it: oncourse report --rewrite "as a one-page memo"
    """
    from oncourse.agent.run import Run
    from oncourse.report.stored import report_so_far

    if rewrite is None and (model or new_id):
        raise InputError("--model and --id are for a rewrite. Add --rewrite HOW.")
    recipe = flags.recipe_of({"model": model, "agent": agent})
    with results_only():
        ledger = agents_ledger(run_id, home, recipe)
    if rewrite is not None:
        from oncourse.agent.stored_agent import remembered
        from oncourse.cli.foreground import conclude, drive_in_foreground

        with results_only():
            launcher = remembered(ledger, recipe)
            new_id = launcher.home.new_id() if new_id is None else new_id
            work = launcher.rewrite(ledger, rewrite, new_id, wait=True)
            stop = drive_in_foreground(launcher.home.address, new_id, work)
        if stop or not (ledger := launcher.home.ledger(new_id)).state.plan.ending:
            conclude(launcher.home.address, new_id, as_json, stop)
        tell(f"This is the report of the new run {new_id}.")
    fetch_files(ledger)
    if as_json:
        say_json(
            {"id": ledger.run_id, "status": Run(ledger).status, "report": report_so_far(ledger)}
        )
    else:
        say(report_so_far(ledger))


def ask(
    name: Annotated[str, Argument(metavar="SERIES|RUN", hidden=True)],
    question: Annotated[str, Argument(metavar="QUESTION", hidden=True)],
    of_run: Annotated[
        bool, Option("--run", help="Ask the run, though a series has its name.")
    ] = False,
    model: Writer = None,
    agent: flags.AgentName = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Answer from a run's evidence or a series' memory.

    A run's writer answers, and each statement is checked and cited. A series answers with quotes
    and dates, and needs no model: oncourse ask coatings "when did zirconia first appear?"
    """
    from oncourse.agent.run import Run
    from oncourse.agent.series import Series, series_in
    from oncourse.records.goal import series_name

    place, _ = hosted(home, agent)
    if not of_run and (series_name(name) in series_in(place) or name not in place.ids()):
        try:
            remembered_answer = Series(place, name).ask(question)
        except InputError as error:
            if series_name(name) in series_in(place):
                raise
            raise InputError(f"{error} No run has that id either.") from None
        return say_json(remembered_answer) if as_json else show_answer(remembered_answer.text)
    from oncourse.agent.stored_agent import from_recipe, remembered

    ledger, recipe = place.ledger(name), flags.recipe_of({"model": model, "agent": agent})
    with results_only():
        if model and not (agent or ledger.state.plan.setup.recipe):
            launcher = from_recipe(recipe, home=place.address)
        else:
            launcher = remembered(ledger, recipe)
        answer = Run(ledger, launcher.ask).ask(question)
    if answer.usage.calls and not answer.usage.unpriced_calls:
        tell(f"This answer cost ${answer.usage.dollars:,.2f}.")
    return say_json(answer) if as_json else show_answer(answer.text)
