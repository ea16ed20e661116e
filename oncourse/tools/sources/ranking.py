"""Ranks the passages that full-text search found, so that the likeliest answer comes first."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from oncourse.models.embedding import on_disk
from oncourse.records.artifact import Source
from oncourse.text.scorer import Scorer
from oncourse.text.words import words

# How many passages the embedding model reranks, and the weight kept for the lexical rank.
_RERANKED = 16
_KEPT = 0.1
# Each further passage of a document counts a little less, so that other documents show too.
_REPEAT = 0.97
# Sections that sum a document up, and those that are not its own findings.
_SUMMARY = frozenset(words("abstract summary conclusion"))
_BACK_MATTER = frozenset(
    words("references bibliography footnotes acknowledgements acknowledgments copyright")
)


class Candidate(NamedTuple):
    """A matching passage: its document, its place there from 0, its BM25 score and its words."""

    file: int
    place: int
    score: float
    title: list[str]
    heading: list[str]
    body: list[str]


def rank(
    candidates: Sequence[Candidate],
    asked: Sequence[str],
    spreads: Mapping[str, Mapping[int, int]],
    sizes: Mapping[int, int],
) -> list[Candidate]:
    """`candidates`, best first, for the query words `asked`.

    `sizes` counts each document's passages, and `spreads` those that have each word.
    """
    passages = sum(sizes.values())
    having = {word: sum(spread.values()) for word, spread in spreads.items()}
    scorer = Scorer.by_rarity(having, passages)
    total = scorer.score(having)
    top = max(candidate.score for candidate in candidates)
    phrases = set(pairwise(asked))

    def share(found: Iterable[str]) -> float:
        return scorer.score(found) / total

    def aboutness(file: int) -> float:
        """BM25 for a whole document, from 0 to 1."""
        counts = {word: spread.get(file, 0) for word, spread in spreads.items()}
        return scorer.bm25(counts, damping=1 + 2 * sizes[file] * len(sizes) / passages) / total

    def merit(candidate: Candidate) -> float:
        title, heading, body = candidate.title, candidate.heading, candidate.body
        together = phrases & {*pairwise(body), *pairwise(title), *pairwise(heading)}
        # The title picks the document; the query's other words pick the passage in it.
        rest = share(having.keys() - title)
        beyond = share([word for word in heading + body if word not in title])
        answered = beyond / rest if rest else 1
        worth = (
            0.5 * candidate.score / top
            + 1.2 * aboutness(candidate.file)
            + 1.0 * share(title + heading + body)
            + 0.5 * answered
            + 0.3 * share(body)
            + 0.7 * share(title)
            + 0.2 * share([word for word in heading if word not in title])
            + 0.4 * share([word for pair in together for word in pair])
            # A document says what it is about in its opening.
            + 0.5 * answered * share(body) / (1 + candidate.place / 3)
        )
        if len(heading) <= 2 and _SUMMARY.intersection(heading):
            return worth + 0.6 * share(title + body)
        return 0.7 * worth if heading and _BACK_MATTER.issuperset(heading) else worth

    shown: Counter[int] = Counter()
    merits = []
    for worth, candidate in sorted(((merit(one), one) for one in candidates), reverse=True):
        merits.append((worth * _REPEAT ** shown[candidate.file], candidate))
        shown[candidate.file] += 1
    return [candidate for _, candidate in sorted(merits, key=lambda pair: -pair[0])]


def by_meaning(query: str, search: Callable[[str, int], list[Source]], limit: int) -> list[Source]:
    """The best passages of a search, reranked by the embedding model if it is on disk."""
    # The model knows only English, and a query in another script is surely not that.
    foreign = sum(map(str.isascii, query)) < 0.8 * len(query)
    if foreign or os.environ.get("ONCOURSE_RERANK") == "0" or not (model := on_disk()):
        return search(query, limit)
    found = search(query, max(limit, _RERANKED))
    nearness = model.nearness(query, [f"{source.title}\n{source.text}" for source in found])
    order = sorted(range(len(found)), key=lambda n: _KEPT * math.log(1 + n) - nearness[n])
    return [found[n] for n in order[:limit]]
