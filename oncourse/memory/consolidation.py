"""Writes a run's review to its series' memory, in the same transaction as the run's ending."""

from datetime import UTC, datetime, timedelta
from typing import Any

from oncourse.ledger.store import Store
from oncourse.memory import entries
from oncourse.memory.comparison import Known, moved
from oncourse.memory.membership import history_of
from oncourse.records.budget import Budget
from oncourse.records.goal import Goal
from oncourse.records.memory import Review, Sighting, StoredMemory
from oncourse.records.recurrence import Recurrence

# Tools get fixed, so a lesson that no run repeats expires even if findings never do.
_LESSON_LIFE = timedelta(days=90)


def local(goal: Goal, moment: datetime) -> datetime:
    """A time in the zone of the goal's schedule, so that it falls on the day the user expects."""
    return moment.astimezone(Recurrence.parse(goal.schedule).zone if goal.schedule else UTC)


def consolidate(store: Store, run: str, goal: Goal, review: Review, now: datetime) -> None:
    """Merge a review into memory as it is now, which other runs may have added to meanwhile."""
    with store.transaction():
        entries.delete(store, "expires <= ?", now.timestamp())
        knew, latest = history_of(store, review.series, run), history_of(store, review.series)
        # A fork of an old run must not reset the source baseline to an older snapshot.
        edition = review.edition if knew == latest else latest.edition
        ((number,),) = store.rows(
            "INSERT INTO consolidations (series, run, at, edition, last_entry) "
            "VALUES (?, ?, ?, ?, 0) RETURNING number",
            *(review.series, run, local(goal, now).isoformat(), edition),
        )
        work = _Pass(store, review.series, goal, number, local(goal, now))
        findings = "series = ? AND kind = 'finding' AND id > ?"
        for entry in entries.select(store, findings, review.series, 0) if review.moved else ():
            if (renamed := moved(entry, review.moved)) is not entry:
                entries.update(store, renamed, number)
        recent = Known(entries.select(store, findings, review.series, knew.last_entry))
        for sighting in review.sightings:
            work.finding(sighting, recent)
        for entry in review.gone:
            work.end(work.get(entry.id), status="gone")
        for lesson in review.lessons:
            work.lesson(lesson)
        for key in review.mended:
            work.end(work.lesson_with(key), status="superseded")
        last = "SELECT coalesce(max(id), 0) FROM memories"
        store.rows(f"UPDATE consolidations SET last_entry = ({last}) WHERE number = ?", number)


class _Pass:
    def __init__(self, store: Store, series: str, goal: Goal, number: int, now: datetime) -> None:
        self._store, self._series, self._number, self._now = store, series, number, now
        seconds = Budget(time=goal.forget_after).time
        self._life = timedelta(seconds=seconds) if seconds else None

    def get(self, name: str) -> StoredMemory | None:
        return next(iter(entries.by_number(self._store, [entries.number_of(name)])), None)

    def finding(self, sighting: Sighting, recent: Known) -> None:
        new = sighting.entry
        duplicate = recent.same_as(new)
        name = sighting.same or (duplicate.id if duplicate else None)
        if not name:
            name = entries.add(self._store, self._dated(new))
        elif sighting.checked and (old := self.get(name)):
            self._seen(old, new)
        for each in sighting.replaces:
            self.end(self.get(each.id), status="superseded", successor=name)

    def lesson(self, new: StoredMemory) -> None:
        old = self.lesson_with(new.key)
        if old and (old.claim, old.detail) == (new.claim, new.detail):
            self._seen(old, new)
        else:
            name = entries.add(self._store, self._dated(new))
            self.end(old, status="superseded", successor=name)

    def lesson_with(self, key: str) -> StoredMemory | None:
        where = "series = ? AND kind = 'lesson' AND key = ? AND ended IS NULL"
        return next(entries.select(self._store, where, self._series, key), None)

    def end(self, entry: StoredMemory | None, **how: Any) -> None:
        if entry and entry.status == "current":
            ended = entry.model_copy(update={"ended": self._now, **how})
            entries.update(self._store, ended, self._number)

    def _seen(self, old: StoredMemory, new: StoredMemory) -> None:
        if old.status != "current" or new.last_seen < old.last_seen:
            return
        # A paraphrase may have less support, so only an identical claim replaces the evidence.
        support = ("evidence", "grounds", "goal") if new.key == old.key else ()
        seen = old.model_copy(update={name: getattr(new, name) for name in ("last_seen", *support)})
        entries.update(self._store, self._dated(seen), self._number)

    def _dated(self, entry: StoredMemory) -> StoredMemory:
        life = self._life or (_LESSON_LIFE if entry.kind == "lesson" else None)
        return entry.model_copy(update={"expires": life and entry.last_seen + life})
