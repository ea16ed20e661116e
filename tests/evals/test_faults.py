"""A few seeded sequences of `evals.faults`, and a proof that they can go wrong."""

from pathlib import Path

import pytest

from tests.programs import python

pytestmark = pytest.mark.slow


@pytest.fixture
def faults(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return lambda *flags: python("-m", "evals.faults", *flags, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize("seed", range(4))
def test_mixed_faults_break_no_promise(faults, seed):
    done = faults("--sequences", "9", "--seed", str(seed))

    assert done.returncode == 0, done.stdout + done.stderr
    assert "clean sequences: 9\n" in done.stdout
    assert "fired: kill" in done.stdout and "effect done" in done.stdout


def test_without_the_removal_of_escaped_keys_a_sequence_goes_wrong(faults):
    done = faults("--sequences", "18", "--without", "secrets", "--stop")

    assert done.returncode == 1
    assert "secret on disk" in done.stdout
