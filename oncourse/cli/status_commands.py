"""The commands that say where runs stand: status, report and list."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncourse.cli.options import AsJson, HomePath, RunId, ledger_of
from oncourse.cli.output import columns, say, say_json, say_lines, tell
from oncourse.cli.screen import show_brief

if TYPE_CHECKING:
    from oncourse.ledger.ledger import Ledger


def status(run_id: RunId = None, home: HomePath = None, as_json: AsJson = False) -> None:
    """Show where a run stands, and what to type next."""
    from oncourse.views.reentry import brief_of

    ledger = ledger_of(run_id, home)
    _fetch_files(ledger)
    if as_json:
        from oncourse.agent.run import Run, summary_of

        say_json(summary_of(Run(ledger)))
    else:
        show_brief(brief_of(ledger))


def report(run_id: RunId = None, home: HomePath = None, as_json: AsJson = False) -> None:
    """Print the report, or the accepted work so far."""
    from oncourse.agent.run import Run

    ledger = ledger_of(run_id, home)
    run = Run(ledger)
    _fetch_files(ledger)
    if not (text := run.report):
        from oncourse.report.layout import ReportText, lay_out

        text = lay_out(ledger.state.plan, ReportText())
    if as_json:
        say_json({"id": run.id, "status": run.status, "report": text})
    else:
        say(text)


def _fetch_files(ledger: "Ledger") -> None:
    if ledger.store.shared:
        from oncourse.agent.run import Run

        tell(f"Its files on this machine are up to date: {Run(ledger).folder}")


def list_(
    everything: Annotated[bool, typer.Option("--all", help="Include archived runs.")] = False,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """List the runs, oldest first."""
    from oncourse.agent.run import Run
    from oncourse.runtime.home import Home

    place = Home(home)
    rows = [
        {
            "id": ledger.run_id,
            "status": Run(ledger).status,
            "archived": ledger.state.archived,
            "started": ledger.state.started,
            "updated": ledger.state.updated,
            "findings": len(ledger.state.plan.findings),
            "objective": ledger.state.plan.goal.objective,
        }
        for ledger in map(place.ledger, place.ids())
        if everything or not ledger.state.archived
    ]
    if as_json:
        say_json(rows)
    elif rows:
        say_lines(_table(rows))
    elif place.ids():
        say(f"Every run in {place.address} is archived. --all lists them.")
    else:
        say(f"There are no runs in {place.address}. Start one with `oncourse run`.")


def _table(rows: list[dict[str, Any]]) -> list[str]:
    from oncourse.text.bounded import line

    table = [["RUN", "STATUS", "UPDATED", "FINDINGS", "GOAL"]]
    for row in rows:
        state = row["status"] + " (archived)" * row["archived"]
        updated = f"{row['updated'].astimezone():%Y-%m-%d %H:%M}"
        table.append(
            [row["id"], state, updated, f"{row['findings']:,}", line(row["objective"], 70)]
        )
    return columns(table)
