"""The `oncourse export` command, which writes a run's report, findings or trajectories."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oncourse.cli.options import AsJson, HomePath, RunId, ledger_of
from oncourse.cli.output import say_exactly, say_json, tell
from oncourse.records.errors import InputError


class Format(StrEnum):
    html = "html"
    csv = "csv"
    jsonl = "jsonl"
    table = "table"
    md = "md"
    docx = "docx"
    bib = "bib"


_ENDINGS = {f".{name}": name for name in ("md", "html", "docx", "bib", "csv", "jsonl")}
_ENDINGS |= {".markdown": "md", ".htm": "html", ".ndjson": "jsonl"}
_FORMATS = (
    "md, html or docx for the report, bib for its sources, csv or jsonl for the findings, table "
    "for the table as CSV."
)


def export(
    run_id: RunId = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            "-f",
            metavar="FORMAT",
            case_sensitive=False,
            help=f"{_FORMATS} By default the file's ending decides, and with no file it is html.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Standard output by default."),
    ] = None,
    steps: Annotated[
        bool, typer.Option("--trajectories", help="Each step and its reward, as JSON Lines.")
    ] = False,
    discount: Annotated[
        float | None,
        typer.Option(metavar="X", help="For the returns in trajectories, 0 to 1. 1 by default."),
    ] = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Write the report, its sources or the findings as a file."""
    from oncourse.report.spreadsheet import BOM

    output = None if output == Path("-") else output
    if steps and form:
        raise InputError("--trajectories are always JSON Lines. Drop --format.")
    if steps and output and output.suffix and _ENDINGS.get(output.suffix.lower()) != "jsonl":
        raise InputError(f"--trajectories are always JSON Lines. End {output} in .jsonl instead.")
    if discount is not None and not steps:
        raise InputError("--discount applies to trajectories. Add --trajectories.")
    name = "trajectories" if steps else _format(form, output)
    if name == "docx" and not output:
        raise InputError("A Word file is not text. Name a file for it, as with -o report.docx.")
    ledger = ledger_of(run_id, home)
    pieces: Iterable[bytes]
    if steps:
        from oncourse.views.trajectories import trajectories

        records = trajectories(ledger, 1.0 if discount is None else discount)
        pieces = (f"{json.dumps(record)}\n".encode() for record in records)
    else:
        from oncourse.views.exports import exported

        # The BOM helps a spreadsheet open the file, but would confuse the next program in a pipe.
        pieces = [exported(ledger, name).removeprefix(b"" if output else BOM.encode())]
    if output:
        _save(output, pieces)
    if as_json:
        result = {"path": str(output)} if output else {"text": b"".join(pieces).decode()}
        say_json({"id": ledger.run_id, "format": name, **result})
    elif output:
        tell(f"Wrote {output}.")
    else:
        say_exactly(piece.decode() for piece in pieces)


def _format(form: Format | None, output: Path | None) -> str:
    if form or not output:
        return form.value if form else "html"
    if name := _ENDINGS.get(output.suffix.lower()):
        return name
    raise InputError(f"The name {output} gives no format. Add --format {'|'.join(Format)}.")


def _save(path: Path, pieces: Iterable[bytes]) -> None:
    try:
        with path.open("wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another.") from error
