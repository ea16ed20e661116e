"""A home's series: which runs belong to each, and its schedule."""

from datetime import UTC, datetime

from oncourse.ledger.store import Store
from oncourse.records.goal import Goal
from oncourse.records.record import Record
from oncourse.records.recurrence import Recurrence

_LAST = "SELECT run, ended FROM series_runs WHERE series = ? ORDER BY number DESC LIMIT 1"


class Schedule(Record):
    """The `next` run of `series` takes the goal and agent of `run`, once `waits_for` has ended."""

    series: str
    schedule: str
    next: datetime
    run: str
    waits_for: str | None


def enrol(store: Store, run: str, goal: Goal, now: datetime, before: Goal | None = None) -> None:
    """Take note of a run's goal, when the run starts or its goal was `before` something else."""
    if (goal.series, goal.schedule) == (
        (before.series, before.schedule) if before else (None,) * 2
    ):
        return
    with store.transaction():
        store._rows("DELETE FROM schedules WHERE run = ?", run)
        belong(store, run, goal.series, ended=False)
        if goal.schedule:
            due = Recurrence.parse(goal.schedule).after(now).timestamp()
            values = goal.series, goal.schedule, due, run
            store._rows("INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?)", *values)


def belong(store: Store, run: str, series: str | None, ended: bool) -> None:
    """Record a run as one of a series, or of none."""
    store._rows("DELETE FROM series_runs WHERE run = ? AND series IS NOT ?", run, series)
    if series:
        store._rows(
            "INSERT INTO series_runs (series, run, ended) VALUES (?, ?, ?) "
            "ON CONFLICT (run) DO UPDATE SET ended = excluded.ended",
            *(series, run, ended),
        )


def runs_of(store: Store) -> dict[str, list[str]]:
    """Each series with its runs, oldest first."""
    found: dict[str, list[str]] = {}
    for series, run in store._rows("SELECT series, run FROM series_runs ORDER BY series, number"):
        found.setdefault(series, []).append(run)
    return found


def schedules_of(store: Store) -> list[Schedule]:
    """Every schedule, the soonest first."""
    found = []
    for series, schedule, due, run in store._rows("SELECT * FROM schedules ORDER BY due, series"):
        going = (last for last, ended in store._rows(_LAST, series) if not ended)
        found.append(
            Schedule(
                series=series,
                schedule=schedule,
                next=datetime.fromtimestamp(due, UTC),
                run=run,
                waits_for=next(going, None),
            )
        )
    return found


def unschedule(store: Store, series: str) -> bool:
    """Stop a series' schedule. False if it has none."""
    with store.transaction():
        return bool(store._rows("DELETE FROM schedules WHERE series = ? RETURNING run", series))
