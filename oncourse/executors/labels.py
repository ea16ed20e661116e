"""The offline executor's work on a table: it copies values from lines such as "Status: Final"."""

from collections.abc import Sequence

from oncourse.records.artifact import Artifact, Finding, Quote, Source
from oncourse.records.cells import labelled

_LONGEST = 2_000


def labelled_cells(source: Source, columns: Sequence[str]) -> Artifact:
    """One row. A value may be there in other words, so a cell is never called not reported."""
    findings, missing = [], []
    for column in columns:
        match = next(labelled(column, source.text), None)
        if match and len(match["line"]) <= _LONGEST:
            value = " ".join(match["value"].split())
            quote = Quote(text=match["line"], uri=source.uri)
            cell = {column: value}
            findings.append(Finding(claim=f"{column}: {value}", evidence=[quote], fields=cell))
        else:
            missing.append(f"“{column}:”")
    blocker = f"no line starts with {' or '.join(missing)}" if missing else None
    return Artifact(findings=findings, blocker=blocker)
