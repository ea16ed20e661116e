"""Records which runs belong to each series, the memory that each run sees, and the schedules."""

from datetime import UTC, datetime
from typing import NamedTuple

from oncourse.ledger.database import retry_transaction
from oncourse.ledger.store import Store
from oncourse.records.goal import Goal
from oncourse.records.record import Record
from oncourse.records.recurrence import Recurrence

_KNOWN = (
    "coalesce((SELECT knows FROM series_runs WHERE run = ? AND series = ?), "
    "(SELECT max(number) FROM consolidations WHERE series = ?), 0)"
)


class Schedule(Record):
    """When a series runs again.

    Attributes:
        series: The series' name.
        schedule: The cron line and time zone.
        next: When the next run is due.
        run: The run whose goal and agent it will take.
        waits_for: A run that must end first, if any.
    """

    series: str
    schedule: str
    next: datetime
    run: str
    waits_for: str | None


class SeriesHistory(NamedTuple):
    """A series' memory as one consolidation left it. Before the first, `number` is 0."""

    series: str
    number: int = 0
    last_entry: int = 0
    at: datetime | None = None
    edition: str = ""


def enrol(store: Store, run: str, goal: Goal, now: datetime, before: Goal | None = None) -> None:
    """Register a run's series and schedule, when it starts or its goal changes from `before`."""
    old = (before.series, before.schedule) if before else (None, None)
    if (goal.series, goal.schedule) == old:
        return
    with store.transaction():
        store.rows("DELETE FROM schedules WHERE run = ?", run)
        join(store, run, goal.series)
        if goal.schedule:
            due = Recurrence.parse(goal.schedule).after(now).timestamp()
            values = goal.series, goal.schedule, due, run
            store.rows("DELETE FROM schedules WHERE series = ?", goal.series)
            store.rows("INSERT INTO schedules VALUES (?, ?, ?, ?)", *values)


def join(store: Store, run: str, series: str | None, parent: str | None = None) -> None:
    """Put a run in a series, or in none. It sees its `parent`'s memory, or else the latest."""
    store.rows("DELETE FROM series_runs WHERE run = ? AND series != ?", run, series or "")
    if series:
        store.rows(
            f"INSERT INTO series_runs (series, run, ended, knows) VALUES (?, ?, 0, {_KNOWN}) "
            "ON CONFLICT DO NOTHING",
            *(series, run, parent, series, series),
        )


def leave(store: Store, run: str) -> None:
    """Mark a run as ended, so that its schedule no longer waits for it."""
    store.rows("UPDATE series_runs SET ended = 1 WHERE run = ?", run)


def expel(store: Store, run: str) -> None:
    """Take a deleted run out of its series, and free its id. What the series learnt stays."""
    store.rows("DELETE FROM series_runs WHERE run = ?", run)
    store.rows("UPDATE consolidations SET run = '(deleted) ' || number WHERE run = ?", run)


def history_of(store: Store, series: str, run: str | None = None) -> SeriesHistory:
    """The series' memory as it was when `run` joined it, or else as it is now."""
    for number, last_entry, at, edition in store.rows(
        f"SELECT number, last_entry, at, edition FROM consolidations WHERE number = {_KNOWN}",
        *(run, series, series),
    ):
        return SeriesHistory(series, number, last_entry, datetime.fromisoformat(at), edition)
    return SeriesHistory(series)


def runs_of(store: Store) -> dict[str, list[str]]:
    """Each series with its runs, oldest first. It has none if they were all deleted."""
    remembered = store.rows("SELECT DISTINCT series FROM consolidations")
    found: dict[str, list[str]] = {series: [] for (series,) in remembered}
    for series, run in store.rows("SELECT series, run FROM series_runs ORDER BY series, number"):
        found.setdefault(series, []).append(run)
    return dict(sorted(found.items()))


def schedules_of(store: Store) -> list[Schedule]:
    """Every schedule, the soonest first."""
    return [
        Schedule(
            series=series,
            schedule=schedule,
            next=datetime.fromtimestamp(due, UTC),
            run=run,
            waits_for=None if ended else run,
        )
        for series, schedule, due, run, ended in store.rows(
            "SELECT schedules.*, ended FROM schedules JOIN series_runs USING (run) ORDER BY due, 1"
        )
    ]


@retry_transaction
def unschedule(store: Store, series: str) -> bool:
    """Stop a series' schedule. False if it has none."""
    with store.transaction():
        return bool(store.rows("DELETE FROM schedules WHERE series = ? RETURNING run", series))
