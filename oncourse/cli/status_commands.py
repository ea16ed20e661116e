"""The commands that say where runs stand: status and list."""

from typing import Annotated, Any

import typer

from oncourse.cli.options import AsJson, HomePath, RunId, fetch_files, open_run
from oncourse.cli.output import columns, say, say_json, say_lines
from oncourse.cli.screen import show_brief
from oncourse.text.bounded import line


def status(run_id: RunId = None, home: HomePath = None, as_json: AsJson = False) -> None:
    """Show where a run stands, and what to type next."""
    from oncourse.agent.run import summary_of
    from oncourse.views.reentry import brief_of

    ledger, run = open_run(run_id, home)
    fetch_files(ledger)
    if as_json:
        say_json(summary_of(run))
    else:
        show_brief(brief_of(ledger))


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
    table = [["RUN", "STATUS", "UPDATED", "FINDINGS", "GOAL"]]
    for row in rows:
        state = f"{row['status']} (archived)" if row["archived"] else row["status"]
        updated = f"{row['updated'].astimezone():%Y-%m-%d %H:%M}"
        table.append(
            [row["id"], state, updated, f"{row['findings']:,}", line(row["objective"], 70)]
        )
    return columns(table)
