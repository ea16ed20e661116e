"""`oncourse export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oncourse.cli.options import AsJson, HomePath, RunId, ledger_of
from oncourse.cli.output import say, say_json, tell
from oncourse.records.errors import InputError


class Format(StrEnum):
    html = "html"
    csv = "csv"
    jsonl = "jsonl"
    table = "table"


_ENDINGS = {".html": "html", ".htm": "html", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_FORMATS = "The report as html, the findings as csv or jsonl, or the table as CSV."


def export(
    run_id: RunId = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            "-f",
            case_sensitive=False,
            help=f"{_FORMATS} By default the file's ending decides, and with no file it is html.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Standard output by default."),
    ] = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Write the report as one HTML file, or the findings as CSV or JSON Lines."""
    from oncourse.agent.export import exported
    from oncourse.planner.spreadsheet import BOM

    output = None if output == Path("-") else output
    name = form.value if form else _ENDINGS.get(output.suffix.lower()) if output else "html"
    if name is None:
        raise InputError(f"The name {output} gives no format. Add --format {'|'.join(Format)}.")
    ledger = ledger_of(run_id, home)
    text = exported(ledger, name)
    if output:
        try:
            output.write_bytes(text.encode())
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error.strerror}. Name another.") from error
    if as_json:
        result = {"path": str(output)} if output else {"text": text.removeprefix(BOM)}
        say_json({"id": ledger.run_id, "format": name, **result})
    elif output:
        tell(f"Wrote {output}.")
    elif text:
        say(text.removeprefix(BOM))
