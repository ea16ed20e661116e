"""Scores texts by the words that they share with a query. A rare word counts for more."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Scorer:
    """The weight of each word of a query. No score depends on the order of the words."""

    weights: Mapping[str, float]

    @classmethod
    def by_rarity(cls, having: Mapping[str, int], total: int) -> "Scorer":
        """Weight each word by IDF, from how many of `total` texts have it. Weights are positive."""
        return cls({w: math.log(1 + (total - n + 0.5) / (n + 0.5)) for w, n in having.items()})

    def score(self, found: Iterable[str]) -> float:
        """The weight of the query's words that are in `found`, each counted once."""
        return math.fsum(self.weights[word] for word in self.weights.keys() & found)

    def bm25(self, counts: Mapping[str, int], damping: float) -> float:
        """The BM25 score for these word counts. The more `damping`, the less repeats add."""
        return math.fsum(self.weights[word] * n / (n + damping) for word, n in counts.items())
