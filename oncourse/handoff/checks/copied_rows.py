"""Sets apart the cells of a CSV row that a claim copies, as they are in its evidence."""

from collections.abc import Sequence

from oncourse.records.artifact import Citation, Finding


def with_cells_apart(finding: Finding, cited: Sequence[Citation | str]) -> Finding:
    """Left as it is, a copy of `zirconia,17,650` would state a number that its source does not."""
    claim = finding.claim
    for quote in cited:
        if isinstance(quote, Citation) and quote.cell_breaks:
            claim = _apart(claim, quote.text, quote.cells_apart)
    return finding.model_copy(update={"claim": claim})


def _apart(claim: str, quote: str, apart: str) -> str:
    rows = zip([quote, *quote.split("\n")], [apart, *apart.split("\n")], strict=True)
    for row, plain in rows:
        if claim.split() == row.split():
            return plain
        # Among other words, a row of digits alone is a number that the claim states.
        if any(map(str.isalpha, row)):
            claim = claim.replace(row, plain)
    return claim
