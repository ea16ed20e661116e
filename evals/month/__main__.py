"""Drives one run under `oncourse serve` through a month of source changes, outages and kills."""

import argparse
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from evals.month import misses
from evals.month.days import Day, Month

_HEAD = """\
| Day | Killed                   | Steering | Processes | Events | CPU, s | Run, MB | Server, MB |
|-----|--------------------------|----------|-----------|--------|--------|---------|------------|"""


def _row(day: Day) -> str:
    return (
        f"| {day.number:3} | {day.kill:24} | {day.steering:8} | {day.processes:9} | {day.events:6} "
        f"| {day.cpu:6.1f} | {day.run_megabytes:7.0f} | {day.server_megabytes:10.0f} |"
    )


def _live(length: int) -> list[str]:
    """Print a row for each day, and return the misses."""
    month, days, missed = Month(length), [], []
    print(_HEAD)
    try:
        month.begin()
        for number in range(1, length + 1):
            days.append(month.live(number))
            print(_row(days[-1]), flush=True)
    except RuntimeError as error:
        return [str(error)]
    finally:
        month.server.kill()
    for day in days:
        missed += misses.of_the_day(day.number)
    print(f"\n{len(month.run.findings)} findings, {month.run.usage.calls} model calls.")
    if length < 2 * misses.CYCLE:
        print(f"Flatness is checked only with {2 * misses.CYCLE} days or more.")
    else:
        for measure in misses.GROWTH:
            means = ", ".join(f"{each:.1f}" for each in misses.cycle_means(days, measure))
            print(f"{measure}, mean of each {misses.CYCLE} days: {means}")
    return [*missed, *misses.of_the_run(month), *misses.of_flatness(days)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m evals.month", description=__doc__)
    parser.add_argument("--days", type=int, default=30, help="30 by default")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder to keep the home in")
    given = parser.parse_args()
    if given.days < 1:
        parser.error("--days must be 1 or more")
    if given.keep and given.keep.exists():
        parser.error(f"{given.keep} exists. Name a new folder.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        with chdir(folder):
            missed = _live(given.days)
    print("\n".join(f"MISS: {miss}" for miss in missed) or "No misses.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
