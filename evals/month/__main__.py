"""Drives one run under `oncourse serve` through a month of source changes, outages and kills."""

import argparse
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from evals.month import misses
from evals.month.days import Day, Month

_COLUMNS = ["Processes", "Events", "CPU, s", "Relative CPU", "Run, MB", "Server, MB"]


def _row(day: object, kill: str, steering: str, figures: list[str]) -> str:
    cells = (figure.rjust(len(name)) for name, figure in zip(_COLUMNS, figures, strict=True))
    return "  ".join([f"{day:>3}", f"{kill:24}", f"{steering:8}", *cells])


def _figures(day: Day) -> list[str]:
    whole = (day.relative_cpu, day.run_megabytes, day.server_megabytes)
    return [str(day.processes), str(day.events), f"{day.cpu:.1f}", *(f"{n:.0f}" for n in whole)]


def _live(length: int) -> list[str]:
    """Print a row for each day, and return the misses."""
    month, days, missed = Month(length), [], []
    print(_row("Day", "Killed", "Steering", _COLUMNS))
    try:
        month.begin()
        for number in range(1, length + 1):
            days.append(day := month.live(number))
            print(_row(number, day.kill, day.steering, _figures(day)), flush=True)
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
        for measure in ("cpu", *misses.GROWTH):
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
