"""The benchmark of recall runs, and its measure of what recall loses can fall."""

from pathlib import Path

import pytest

from evals import recall as benchmark
from oncourse.memory import recall

pytestmark = pytest.mark.slow

FLAGS = [
    "--sources",
    str(Path(__file__).parents[2] / "docs"),
    "--memories",
    "400",
    "--queries",
    "5",
]


def test_a_small_memory_is_recalled_about_as_well_as_by_scoring_all_of_it(monkeypatch, capsys):
    # So that even here, common words have more entries than are read.
    monkeypatch.setattr(recall, "_EACH", 20)

    results = benchmark.main(FLAGS)

    assert capsys.readouterr().out.startswith("400 memories")
    assert len(results) == 4 and all(0.8 < row["share"] < 1.001 for row in results.values())


def test_recalling_the_newest_whatever_is_asked_scores_badly(monkeypatch):
    newest = [recall.Hit(0, number, frozenset()) for number in range(391, 400)]
    monkeypatch.setattr(recall, "hits", lambda *_: newest)

    assert all(row["share"] < 0.6 for row in benchmark.main(FLAGS).values())
