"""oncourse beside deepagents on the same work, then oncourse alone at scale and on a schedule.

    pip install -e '.[bench]'
    python -m evals.speed CORPUS

CORPUS is a folder or a tar archive of text. Each subtask makes two tool calls that return 4,096
characters of it, and returns 1,200. The model is scripted, so no key is needed. For the bill alone,
at 100 subtasks:

    python -m evals.speed CORPUS --parts bill --sizes 1 100 1
"""

import argparse
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from evals.bench import between
from evals.speed import bills, work
from evals.speed.runs import Row, Runs

PARTS = ("peer", "bill", "scale", "schedule")
Line = Sequence[object]


def total(row: Row) -> int:
    return sum(role["characters"] for role in row["roles"].values())


def largest(row: Row) -> int:
    return max(role["largest"] for role in row["roles"].values())


def held(value: float, limit: float, unit: str = "×") -> list[str]:
    """A figure, its limit, and whether it is within it."""
    digits = 0 if limit >= 100 else 3 if unit == "×" else 2
    return [f"{value:,.{digits}f}{unit}", f"{limit:,g}{unit}", "yes" if value <= limit else "NO"]


def ratio(value: float) -> list[str]:
    """A figure that has no limit."""
    return [f"{value:.3f}×", "", ""]


def beside_peer(runs: Runs, small: int, medium: int) -> Iterator[Line]:
    yield "Work", "deepagents", "oncourse", "Result", "Limit", "Met"
    single, tens, longer = runs.pair(small, 1), runs.pair(small, 10), runs.pair(medium, 1)
    for how, pair in (("one", single), ("ten", tens)):
        theirs, ours = map(total, pair)
        about = f"Prompt characters, {small:,} planned {how} at a time"
        yield about, f"{theirs / 1e6:.2f}M", f"{ours / 1e6:.2f}M", *ratio(ours / theirs)
    theirs, ours = map(largest, longer)
    yield f"Largest prompt at {medium:,}", f"{theirs:,}", f"{ours:,}", *ratio(ours / theirs)
    for count, pair, limit in ((small, single, 0.5), (medium, longer, 0.05)):
        theirs, ours = (row["bytes"] / 1e6 for row in pair)
        shown = f"{theirs:,.1f} MB", f"{ours:,.1f} MB"
        yield f"Stored at {count:,}", *shown, *held(ours / theirs, limit)
    for count, pair in ((small, single), (medium, longer)):
        theirs, ours = (1_000 * row["cpu"] / count for row in pair)
        shown = f"{theirs:.1f} ms", f"{ours:.1f} ms"
        yield f"CPU for each subtask at {count:,}", *shown, *ratio(ours / theirs)


def at_scale(runs: Runs, medium: int, large: int) -> Iterator[Line]:
    yield "Measure", f"At {medium:,}", f"At {large:,}", "Result", "Limit", "Met"
    rows = runs.interrupted(medium), runs.interrupted(large)
    for about, name, scale, unit in (("CPU", "cpu", 1e3, "ms"), ("Stored", "bytes", 1e-3, "KB")):
        few, many = (scale * row[name] / n for row, n in zip(rows, (medium, large), strict=True))
        shown = f"{few:.1f} {unit}", f"{many:.1f} {unit}"
        yield f"{about} for each subgoal", *shown, *held(many / few, 1.2)
    yield (
        "Largest prompt",
        *(f"{largest(r):,}" for r in rows),
        *held(largest(rows[1]) / largest(rows[0]), 1.2),
    )
    peaks = [row["memory"] / 1e6 for row in rows]
    yield "Peak memory", *(f"{peak:.0f} MB" for peak in peaks), *held(peaks[1], 500, " MB")
    timed = {f"`{name}`": [row["readers"][name] for row in rows] for name in rows[0]["readers"]}
    resumed = "`resume`, from import to its first model call"
    timed[resumed] = [{"wall": row["working"], "cpu": row["working_cpu"]} for row in rows]
    for about, times in timed.items():
        limit = {"`status`": 1, resumed: 2}.get(about)
        verdict = held(times[1]["wall"], limit, " s") if limit else [""] * 3
        yield about, *(f"{each['wall']:.2f} s (CPU {each['cpu']:.2f})" for each in times), *verdict


def on_schedule(runs: Runs, executors: int, wait: float) -> Iterator[Line]:
    yield "Work", "Lower bound", "Ideal", "Wall", "CPU", "Result", "Limit", "Met"
    slots = max(executors // 12, 1)
    for about, row in {
        f"{3 * executors} subgoals, {executors} at once, {wait:g} s a call": runs.schedule(
            3 * executors, executors, wait
        ),
        f"A random graph of {executors}, {slots} at once, about {wait / 2:g} s a call": (
            runs.schedule(executors, slots, wait / 2, seed=1)
        ),
    }.items():
        times = (f"{row[name]:.1f} s" for name in ("bound", "ideal", "wall", "cpu"))
        yield about, *times, *held(row["wall"] / row["ideal"], 1.1)


def show(title: str, lines: Iterator[Line]) -> None:
    head, *rows = lines
    table = ("| " + " | ".join(map(str, row)) + " |" for row in (head, ["---"] * len(head), *rows))
    print(f"## {title}\n", *table, "", sep="\n", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m evals.speed", None, __doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("corpus", type=Path, metavar="CORPUS")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--sizes", nargs=3, type=between(1), default=[300, 1_000, 10_000], metavar="N")
    add("--executors", type=between(1), default=200, help="how many wait at once (default: 200)")
    add("--wait", type=between(1), default=2_000, help="ms for each call (default: 2000)")
    add("--peer-python", default=sys.executable, help="a Python with deepagents, if not this one")
    add("--out", type=Path, help="a folder for results; one that is there is not taken again")
    given = parser.parse_args(argv)
    try:
        work.Corpus(given.corpus)
    except (OSError, ValueError, tarfile.TarError) as error:
        why = str(error).partition("\n")[0].rstrip(":")
        parser.error(f"{given.corpus} is not a folder or a tar archive of text: {why}")
    if {"peer", "bill"}.intersection(given.parts) and not _has_peer(given.peer_python):
        parser.error(f"{given.peer_python} lacks deepagents: pip install -e '.[bench]'")
    runs, (small, medium, large) = Runs(given.corpus, given.peer_python, given.out), given.sizes
    if "peer" in given.parts:
        show("Beside deepagents", beside_peer(runs, small, medium))
    if "bill" in given.parts:
        show(f"The bill at {medium:,}", bills.beside_peer(runs, medium))
        show(f"Dollars by role at {medium:,}", bills.by_role(runs, medium))
    if "scale" in given.parts:
        show("At scale", at_scale(runs, medium, large))
    if "schedule" in given.parts:
        show("Schedules", on_schedule(runs, given.executors, given.wait / 1_000))


def _has_peer(python: str) -> bool:
    look = "import importlib.util as u, sys; sys.exit(not u.find_spec('deepagents'))"
    return bool(shutil.which(python)) and not subprocess.run([python, "-c", look]).returncode


if __name__ == "__main__":
    main()
