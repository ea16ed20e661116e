"""A quick seeded part of the crash campaign in `evals/crash.py`."""

import re
from pathlib import Path

import pytest

from tests.programs import python

pytestmark = pytest.mark.slow


def test_seeded_kills_and_failed_writes_change_nothing_and_each_check_can_fail():
    command = ["-m", "evals.crash", "--kills", "4", "--every", "70", "--seed", "40"]

    done = python(*command, cwd=Path(__file__).parents[2])

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": noticed") == 3
    hits = re.findall(r"trials, 0 wrong; hit the run: (\d+)", done.stdout)
    assert len(hits) == 3 and all(int(each) >= 2 for each in hits), done.stdout
