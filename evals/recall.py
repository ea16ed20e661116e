"""How long recall takes from a large memory, and how much its shortcuts lose.

    python -m evals.recall --sources DIR [--memories 100000] [--queries 200]

Each memory is a sentence of the documents in DIR, or two if there are too few, all in one series.
A recall is what one brief reads: the nine best findings and three lessons, whole.
"""

import argparse
import math
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path

from evals.bench import between
from oncourse import Goal
from oncourse.ledger.store import Store
from oncourse.memory import recall
from oncourse.memory.consolidation import consolidate
from oncourse.memory.entries import number_of
from oncourse.memory.membership import history_of
from oncourse.records.artifact import Citation, Source
from oncourse.records.memory import Review, Sighting, StoredMemory, Support
from oncourse.text.passages import sentences
from oncourse.text.scorer import Scorer
from oncourse.text.words import words
from oncourse.tools.sources.library import Library

SERIES, SHOWN, RUNS = "bench", 9, 100
NOW = datetime(2030, 1, 1, tzinfo=UTC)


def claims(documents: list[Source], rng: random.Random) -> Iterator[tuple[Source, str]]:
    """Each sentence of prose once, and after those pairs of them."""
    found = {
        text: document
        for document in documents
        for start, end in sentences(document.text)
        if 6 <= len((text := " ".join(document.text[start:end].split())).split()) <= 60
    }
    texts = list(found)
    yield from ((found[text], text) for text in texts)
    while True:
        one, other = rng.sample(texts, 2)
        yield found[one], f"{one} {other}"


def fill(store: Store, said: list[tuple[Source, str]]) -> None:
    """Consolidate them as so many runs would."""
    goal, size = Goal(objective="What do they say?", series=SERIES), math.ceil(len(said) / RUNS)
    keys = map(str, count())
    for first in range(0, len(said), size):
        run = f"run-{first}"
        usual = {"series": SERIES, "run": run, "goal": "", "first_seen": NOW, "last_seen": NOW}
        found = [
            StoredMemory(
                key=next(keys),
                claim=text,
                evidence=[Citation(text=text, uri=doc.uri, title=doc.title, stored="", start=0)],
                grounds=[Support(source=doc.uri, text=text)],
                **usual,
            )
            for doc, text in said[first : first + size]
        ]
        lesson = StoredMemory(
            key=run, kind="lesson", claim=f"This worked: {said[first][1]}", **usual
        )
        sightings = [Sighting(finding="", entry=entry) for entry in found]
        review = Review(series=SERIES, sightings=sightings, lessons=[lesson])
        consolidate(store, run, goal, review, NOW)


def queries(said: list[str], number: int, rng: random.Random) -> dict[str, list[str]]:
    spread = Counter(token for text in said for token in set(text.lower().split()) if words(token))
    commonest = [token for token, _ in spread.most_common(60)]

    def some_words(text: str) -> str:
        content = [token for token in text.split() if words(token)]
        return " ".join(rng.sample(content, min(len(content), 4)))

    makers = {
        "Four words of a memory": lambda: some_words(rng.choice(said)),
        "One sentence, as a subgoal": lambda: rng.choice(said),
        "Five sentences, as a goal": lambda: " ".join(rng.sample(said, 5)),
        "Eight of the commonest words": lambda: " ".join(rng.sample(commonest, 8)),
    }
    return {kind: [make() for _ in range(number)] for kind, make in makers.items()}


class Exhaustive:
    """Recall's own score, worked out for every memory and with exact counts of words."""

    def __init__(self, store: Store) -> None:
        self._having: dict[str, list[int]] = defaultdict(list)
        self._damping: dict[int, float] = {}
        for number, said in store.rows("SELECT id, words FROM memories WHERE kind = 'finding'"):
            self._damping[number] = recall.damping(len(said.split()))
            for word in said.split():
                self._having[word].append(number)

    def share(self, query: str, found: list[StoredMemory]) -> float:
        """The score of what was found, as a share of the best that could have been."""
        scores: dict[int, float] = defaultdict(float)
        having = {word: len(self._having[word]) for word in words(query)}
        for word, weight in Scorer.by_rarity(having, len(self._damping)).weights.items():
            for number in self._having[word]:
                scores[number] += weight / self._damping[number]
        best = sum(sorted(scores.values())[-SHOWN:])
        return sum(scores[number_of(entry.id)] for entry in found) / best if best else 1.0


def percentile(seconds: list[float], share: float) -> float:
    return 1_000 * sorted(seconds)[math.ceil(share * len(seconds)) - 1]


def main(arguments: list[str] | None = None) -> dict[str, dict[str, float]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sources", type=Path, required=True, help="a folder of documents")
    parser.add_argument("--memories", type=between(10), default=100_000)
    parser.add_argument("--queries", type=between(1), default=200, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args(arguments)
    rng, results = random.Random(flags.seed), {}
    with tempfile.TemporaryDirectory() as folder:
        library = Library([flags.sources], Path(folder) / "index")
        try:
            library.check()
        except ValueError as error:
            parser.error(str(error))
        said = list(islice(claims(list(library.documents()), rng), flags.memories))
        fill(Store(Path(folder)), said)
        # A connection of its own, so that no page is in SQLite's cache.
        store = Store(Path(folder))
        texts = [text for _, text in said]
        length = sum(len(text.split()) for text in texts) / len(texts)
        megabytes = store.path.stat().st_size / 1e6
        print(f"{len(said):,} memories, of {length:.0f} words on average, in {megabytes:.0f} MB\n")
        print("| Query | Wall p50 | Wall p95 | CPU p50 | CPU p95 | Share of the best score |")
        print("|---|---|---|---|---|---|")
        judge = Exhaustive(Store(Path(folder)))
        for kind, asked in queries(texts, flags.queries, rng).items():
            wall, cpu, found = [], [], []
            for query in asked:
                began = time.perf_counter(), time.process_time()
                past = history_of(store, SERIES)
                found.append(recall.recall(store, past, query, NOW, SHOWN))
                recall.lessons(store, past, query, NOW, 3)
                wall.append(time.perf_counter() - began[0])
                cpu.append(time.process_time() - began[1])
            times = {
                f"{name} p{share}": percentile(seconds, share / 100)
                for name, seconds in (("wall", wall), ("cpu", cpu))
                for share in (50, 95)
            }
            share = sum(map(judge.share, asked, found)) / len(asked)
            results[kind] = times | {"share": share}
            cells = " | ".join(f"{each:.1f} ms" for each in times.values())
            print(f"| {kind} | {cells} | {share:.1%} |")
    return results


if __name__ == "__main__":
    main()
