"""The example, and the eval on a few invented documents."""

import runpy
from pathlib import Path

import pytest

from evals.pep_table import evaluate
from oncourse.testing import ScriptedModel, call
from tests.tables.reviews import write

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "review_table.py"
STATUSES = ["Final", "Draft", "April Fool!"]


def proposals(folder, number):
    header = (
        "PEP: {}\nTitle: A change\nStatus: {}\nType: Standards Track\n\nIt was Rejected once.\n"
    )
    return write(
        folder, {f"pep-{n:04}.rst": header.format(n, STATUSES[n % 3]) for n in range(number)}
    )


def test_the_example_fills_its_table_and_ranks_the_rows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out
    assert "**Completed.**" in printed
    assert "11 filled, 1 not reported" in printed
    assert "alumina (1,200), then zirconia (950), then carbon (610), then titania (430)" in printed


def test_every_row_is_right_after_two_kills(home, tmp_path, capsys):
    counts = evaluate(proposals(tmp_path / "peps", 12), home, model=None, limit=None, kills=2)
    assert counts == {"rows": 12, "right": 24}
    assert capsys.readouterr().out.count("killed with SIGKILL") == 2


def test_a_models_cells_are_counted_as_right_refused_wrong_or_not_offered(home, tmp_path):
    offers = {
        "pep-0000.rst": {"Status": "Final", "Type": "Standards Track"},
        "pep-0002.rst": {"Status": "Rejected", "Type": "Track, Standards"},
        "pep-0004.rst": {"Status": "Draft"},
    }

    def work(request):
        name = next(name for name in offers if name in request.text)
        if request.turn == 1:
            return call("read", uri=name)
        cells = [{"column": column, "value": value} for column, value in offers[name].items()]
        return call("finish", findings=[{"claim": "A change", "passages": [1], "cells": cells}])

    model = ScriptedModel(executor=work, native_tools=False)
    counts = evaluate(proposals(tmp_path / "peps", 6), home, model, limit=3, kills=0)
    assert counts == {"rows": 1, "right": 3, "refused": 1, "wrong": 1, "not offered": 1}
