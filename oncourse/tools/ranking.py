"""Ordering the passages that full-text search found, so that a question finds its answer."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

# Each further passage of a document counts a little less, so that other documents show too.
_REPEAT = 0.97


class Candidate(NamedTuple):
    """A matching passage: its own and its document's BM25 scores, and its words."""

    id: int
    file: int
    score: float
    file_score: float
    title: list[str]
    heading: list[str]
    body: list[str]


def rank(
    candidates: Sequence[Candidate], asked: Sequence[str], weights: Mapping[str, float]
) -> list[Candidate]:
    """`candidates`, best first, for the query words `asked`. Rarer words have greater `weights`."""
    if not candidates:
        return []
    top = max(candidate.score for candidate in candidates)
    top_file = max(candidate.file_score for candidate in candidates)
    total = sum(weights.values())
    phrases = set(pairwise(asked))

    def share(found: Sequence[str]) -> float:
        return sum(weights[word] for word in sorted(weights.keys() & found)) / total

    def merit(candidate: Candidate) -> float:
        title, heading, body = candidate.title, candidate.heading, candidate.body
        together = phrases & {*pairwise(body), *pairwise(title), *pairwise(heading)}
        return (
            0.5 * candidate.score / top
            + 1.0 * candidate.file_score / top_file
            + 1.0 * share(title + heading + body)
            + 0.4 * share(body)
            + 0.5 * share(title)
            + 0.2 * share(heading)
            + 0.4 * share([word for pair in together for word in pair])
        )

    merits = {candidate.id: merit(candidate) for candidate in candidates}
    shown: Counter[int] = Counter()
    for candidate in sorted(candidates, key=lambda candidate: -merits[candidate.id]):
        merits[candidate.id] *= _REPEAT ** shown[candidate.file]
        shown[candidate.file] += 1
    return sorted(candidates, key=lambda candidate: -merits[candidate.id])
