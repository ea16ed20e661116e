"""Three days of `evals.month`, and the checks that only a longer month would reach."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from evals import shapes
from evals.month import misses, plant
from evals.month.days import Day, amount
from tests.programs import python


@pytest.mark.slow
def test_three_days_of_faults_under_serve_leave_no_miss():
    done = python("-m", "evals.month", "--days", "3", cwd=Path(__file__).parents[2])

    assert done.returncode == 0, done.stdout + done.stderr
    assert "server, in publishing" in done.stdout and "7 findings" in done.stdout


@pytest.mark.parametrize("measure", misses.GROWTH)
def test_a_cost_that_grows_is_a_miss(measure):
    flat = [Day(n, "run", "note", 7, 100, 2.0, 500, 100, 100) for n in range(1, 31)]
    grown = [
        replace(day, **{measure: getattr(day, measure) * (1 + day.number / 60)}) for day in flat
    ]

    assert list(misses.of_flatness(flat)) == []
    assert [miss.split()[0] for miss in misses.of_flatness(grown)] == [measure]


def test_an_effect_that_is_done_twice_is_a_miss_and_so_is_a_fault_that_never_struck(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    plant.CLOCK.set(plant.morning(1))
    for key in "ab":
        plant.note("order", [1, amount(1)])
        plant.note("publish", key)

    missed = "\n".join(misses.of_the_day(1))

    assert "had the orders [[1, 11], [1, 11]]" in missed and "with 2 keys" in missed
    assert missed.count("never met its fault") == 3


@pytest.mark.slow
@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_each_shape_can_be_measured(shape):
    """Each raises unless its run ends as it should."""
    assert re.search(
        r"\d\.\d+ m?s\b|\d calls", shapes.measure(shape, 1 if shape == "big_text" else 10)
    )
