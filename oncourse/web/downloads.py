"""Sends a run's export as a file to save."""

from typing import Literal
from urllib.parse import quote

from fastapi import Response

from oncourse.ledger.ledger import Ledger
from oncourse.views.exports import exported

ExportFormat = Literal["md", "html", "docx", "bib", "csv", "jsonl", "table"]

_MEDIA_TYPES: dict[ExportFormat, str] = {
    "md": "text/markdown",
    "html": "text/html",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "bib": "text/x-bibtex",
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "table": "text/csv",
}


def download(ledger: Ledger, form: ExportFormat) -> Response:
    name = ledger.run_id + ("-table.csv" if form == "table" else f".{form}")
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
    return Response(exported(ledger, form), headers=headers, media_type=_MEDIA_TYPES[form])
