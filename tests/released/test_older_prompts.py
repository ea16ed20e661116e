"""A replay of a released run says why its requests differ."""

import shutil

from tests.released.make_homes import HOMES, RUNS
from tests.released.program import Program


def test_a_replay_says_that_the_run_was_recorded_under_older_prompts(tmp_path):
    shutil.unpack_archive(HOMES / "format-1" / "series.zip", tmp_path)
    name = next(iter(RUNS["series"]))

    replay = Program(tmp_path / "home", name, print, weeks=3).agent.replay(name)

    where, why = replay.difference.splitlines()[:2]
    assert not replay.identical and where.startswith("At checkpoint ")
    assert why.startswith("The run was recorded under older prompts")
