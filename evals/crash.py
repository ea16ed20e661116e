"""The crash campaign: `python -m evals.crash`. It exits with 1 if a trial goes wrong.

Each trial breaks one small run (`crash_world.py`) once, and has a new process see it through. The
controls damage the home in between, to show that each check can fail.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, Literal
from unittest.mock import patch

from evals.crash_world import CONCURRENCY, EFFECTS, World
from oncourse import StorageError

_HANG_SECONDS = 300
_STORAGE_ERROR = 3
# For each check, a way to damage the ledger that it must notice.
_CONTROLS = {
    "model call made again": "UPDATE events SET key = NULL WHERE kind = 'model_call'",
    "effect not done once": "UPDATE events SET key = NULL WHERE kind IN ('intent', 'tool_call')",
    "other findings": "UPDATE events SET body = replace(body, 'lasted', 'x') WHERE kind = 'merged'",
}


@dataclass(frozen=True)
class Fault:
    """`kill` comes from outside, `delay` seconds after the `at`th write or outside call.

    `fail` makes the `at`th write an I/O error, and `die` is a SIGKILL just after that write.
    """

    kind: Literal["kill", "fail", "die"]
    at: int
    delay: float = 0.0


@dataclass(frozen=True)
class Baseline:
    """The uninterrupted run."""

    ending: Any
    calls: int
    writes: int
    ticks: int


@dataclass
class Trial:
    fault: Fault
    problems: list[str] = field(default_factory=list)
    facts: Counter[str] = field(default_factory=Counter)


def _work(folder: Path, tick: Callable[[], None], write: Callable[..., None]) -> None:
    """See the run through, with each commit to any SQLite file made by way of `write`."""

    class Connection(sqlite3.Connection):
        changes = 0

        def __init__(self, database: Any, *args: Any, **options: Any) -> None:
            super().__init__(database, *args, **options)
            self.file = Path(database).name

        def commit(self) -> None:
            if self.total_changes == self.changes:
                return super().commit()
            self.changes = self.total_changes
            write(self.file, super().commit, self.rollback)
            return tick()

        def execute(self, query: str, *values: Any) -> Any:
            return self.commit() if query == "COMMIT" else super().execute(query, *values)

    with patch("sqlite3.connect", partial(sqlite3.connect, factory=Connection)):
        run = World(folder, tick).see_it_through()
    findings = [finding.model_dump() for finding in run.findings]
    World(folder).note("ended", [run.status, findings, (run.folder / "report.md").read_text()])


def _worker(folder: Path, fault: Fault | None) -> int:
    """Fork a worker, put it through the fault, and return its exit status."""
    waiting, armed = os.pipe()
    ticks, writes = count(1), count(1)
    kind, at = (fault.kind, fault.at) if fault else (None, 0)

    def tick() -> None:
        if kind == "kill" and next(ticks) == at:
            os.write(armed, b"!")

    def write(file: str, commit: Callable[[], None], rollback: Callable[[], None]) -> None:
        due = kind != "kill" and next(writes) == at
        if due:
            World(folder).note("broken", file)
        if due and kind == "fail":
            rollback()
            World(folder).note("failed")
            raise sqlite3.OperationalError("disk I/O error")
        commit()
        if due and kind == "die":
            os.kill(os.getpid(), signal.SIGKILL)

    if not (pid := os.fork()):
        status = 1
        try:
            signal.alarm(_HANG_SECONDS)
            _work(folder, tick, write)
            status = 0
        except StorageError:
            status = _STORAGE_ERROR
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    os.close(armed)
    if os.read(waiting, 1) and fault:
        time.sleep(fault.delay)
        os.kill(pid, signal.SIGKILL)
    os.close(waiting)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def baseline() -> Baseline:
    """Run it undisturbed in this process, which also warms it for the workers."""
    ticks, writes = count(), count()

    def write(file: str, commit: Callable[[], None], rollback: Callable[[], None]) -> None:
        next(writes)
        commit()

    with tempfile.TemporaryDirectory() as folder:
        _work(Path(folder), lambda: next(ticks), write)
        world = World(Path(folder))
        (ending,), asked = world.seen("ended"), world.seen("asked")
        assert ending[0] == "completed" and len(ending[1]) == len(EFFECTS), ending
        assert len(asked) == len(set(asked)), "each request must differ from the others"
        assert [len(world.seen(effect)) for effect in EFFECTS.values()] == [1] * len(EFFECTS)
    return Baseline(ending, len(asked), next(writes), next(ticks))


def _recorded(world: World) -> set[str]:
    """The requests whose replies are on disk. Read-only, to leave the home as the crash did."""
    path = world.home / "ledger.db"
    if not world.seen("asked"):
        return set()
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as sql:
        replies = sql.execute(
            "SELECT texts.body FROM events JOIN texts ON hash = json_extract(events.body, "
            "'$.output') WHERE kind = 'model_call'"
        ).fetchall()
    messages = (json.loads(zlib.decompress(body)) for (body,) in replies)
    return {message["data"]["additional_kwargs"]["reply_to"] for message in messages}


def trial(expected: Baseline, fault: Fault, damage: str | None = None) -> Trial:
    done = Trial(fault)
    with tempfile.TemporaryDirectory() as name:
        world = World(folder := Path(name))
        status = _worker(folder, fault)
        wanted = _STORAGE_ERROR if world.seen("failed") else -signal.SIGKILL
        # Interleaving moves the count of writes a little, so a late fault may miss the run.
        missed = bool(world.seen("ended")) and not world.seen("failed")
        if status != wanted and not (missed and status == 0):
            done.problems.append(f"the broken worker exited with {status}")
        before, recorded = world.seen("asked"), _recorded(world)
        if damage:
            with closing(sqlite3.connect(world.home / "ledger.db")) as sql, sql:
                sql.execute(damage)
        if status := _worker(folder, None):
            done.problems.append(f"the next worker exited with {status}")
        elif world.seen("ended")[-1] != expected.ending:
            done.problems.append("other findings")
        if any(world.times_done(effect) != 1 for effect in EFFECTS.values()):
            done.problems.append("effect not done once")
        asked = world.seen("asked")
        extra, in_flight = len(asked) - expected.calls, len(set(before) - recorded)
        # The counts catch a call that is asked again in other words, or never recorded at all.
        if recorded.intersection(asked[len(before) :]) or not extra <= in_flight <= CONCURRENCY:
            done.problems.append("model call made again")
        if len(set(world.seen("approval"))) > 1:
            done.problems.append("approval asked again")
        done.facts.update(
            {
                "hit the run": not missed,
                **{f"in {file}": 1 for file in world.seen("broken")},
                "calls in flight made again": extra,
                "uncertain pauses": len(set(world.seen("uncertain"))),
                "keyed calls repeated with their key": len(world.seen("order")) - 1,
            }
        )
    return done


def _watched(trials: Iterable[Trial]) -> list[Trial]:
    """Collect trials, with a mark for each on standard error: a dot, or X if it went wrong."""
    done = []
    for each in trials:
        done.append(each)
        print("X" if each.problems else ".", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return done


def _tell(title: str, trials: list[Trial]) -> int:
    """Print one line of figures, and return how many trials went wrong."""
    wrong = [each for each in trials if each.problems]
    facts: Counter[str] = Counter()
    for each in trials:
        facts.update(each.facts)
    figures = "".join(f"; {name}: {number}" for name, number in facts.items())
    print(f"{title}: {len(trials)} trials, {len(wrong)} wrong{figures}", flush=True)
    for each in wrong:
        print(f"  {each.fault}: {', '.join(each.problems)}", flush=True)
    return len(wrong)


def _kills(expected: Baseline, seed: int) -> Iterable[Fault]:
    """Endless seeded points, of which the caller takes what it needs."""
    chance = random.Random(seed)
    while True:
        yield Fault("kill", chance.randint(1, expected.ticks), chance.uniform(0, 0.003))


def _controls(expected: Baseline) -> int:
    """Damage the home after kills across the run. Returns how many checks never noticed."""
    blind = 0
    for problem, damage in _CONTROLS.items():
        faults = (Fault("die", expected.writes * tenths // 10) for tenths in (5, 6, 4, 7, 3, 8))
        noticed = any(problem in trial(expected, fault, damage).problems for fault in faults)
        print(f"control, {problem}: {'noticed' if noticed else 'NOT NOTICED'}", flush=True)
        blind += not noticed
    return blind


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1_000, help="how many seeded kills must hit")
    parser.add_argument("--every", type=int, default=1, help="break each Nth write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="trials at a time")
    options = parser.parse_args()
    started, expected = time.monotonic(), baseline()
    print(f"uninterrupted: {expected.calls} model calls, {expected.writes} writes", flush=True)
    wrong, run = _controls(expected), partial(trial, expected)
    points = _kills(expected, options.seed)
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        trials: list[Trial] = []
        # A kill that came after the run's end does not count toward the number asked for.
        while short := options.kills - sum(each.facts["hit the run"] for each in trials):
            trials += _watched(pool.imap(run, list(islice(points, short))))
        wrong += _tell("kill -9", trials)
        for kind, title in (("fail", "a write fails"), ("die", "kill -9 after a write")):
            writes = range(1 + options.seed % options.every, expected.writes + 1, options.every)
            trials = _watched(pool.imap(run, [Fault(kind, at) for at in writes]))
            while trials and trials[-1].facts["hit the run"]:
                trials.append(run(Fault(kind, trials[-1].fault.at + options.every)))
            wrong += _tell(title, trials)
    print(f"{time.monotonic() - started:.0f} s")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
