"""`Series`: the memory and the schedule that runs of one name share."""

import re
from difflib import get_close_matches

from oncourse.agent.series_answers import Answer, answer
from oncourse.ledger.database import retry_transaction
from oncourse.memory import entries
from oncourse.memory.membership import Schedule, history_of, runs_of, unschedule
from oncourse.memory.recall import hits
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.errors import InputError
from oncourse.records.goal import series_name
from oncourse.records.memory import Memory
from oncourse.runtime.home import Home
from oncourse.runtime.scheduled_runs import schedules
from oncourse.text.bounded import line
from oncourse.text.words import words

_ID = re.compile(r"m?([0-9]{1,18})", re.IGNORECASE)


def series_in(home: Home) -> dict[str, list[str]]:
    """Each series of a home with its runs, oldest first."""
    return runs_of(home.store) if home.exists() else {}


class Series:
    """A live view of one series, from `Agent.series`. It needs no key and no model.

    Attributes:
        name: As in its goals' `series`.
    """

    def __init__(self, home: Home, name: str) -> None:
        known = series_in(home)
        self.name, self._home = series_name(str(name)), home
        if self.name not in known:
            folded = {each.casefold(): each for each in known}
            near = [folded[each] for each in get_close_matches(self.name.casefold(), folded, n=1)]
            advice = "`oncourse memory` lists those there."
            advice = f"Did you mean {near[0]!r}?" if near else advice
            raise InputError(f"There is no series {self.name[:100]!r} in {home.address}. {advice}")
        self._store = home.store

    def __repr__(self) -> str:
        return f"<Series {self.name}>"

    @property
    def runs(self) -> list[str]:
        """The ids of its runs, oldest first."""
        return series_in(self._home).get(self.name, [])

    @property
    def schedule(self) -> Schedule | None:
        """Its `Schedule`, or None."""
        return next((each for each in schedules(self._home) if each.series == self.name), None)

    @property
    def counts(self) -> dict[str, int]:
        """How many current `findings` and `lessons` it has."""
        query = f"SELECT count(*) FROM memories WHERE kind = ? AND {_where(False)} AND series = ?"
        return {
            f"{kind}s": self._store.rows(query, kind, self._now(), self.name)[0][0]
            for kind in ("finding", "lesson")
        }

    def unschedule(self) -> bool:
        """Start no more runs. One under way goes on. False if there was no schedule."""
        return unschedule(self._store, self.name)

    def memory(self, *, history: bool = False) -> list[Memory]:
        """Each `Memory`, oldest first. `history` adds those that are superseded or gone."""
        where = f"{_where(history)} AND +series = ?"
        found = entries.select(self._store, where, self._now(), self.name)
        return [entry.public() for entry in found]

    def search(self, text: str, limit: int = 20, *, history: bool = False) -> list[Memory]:
        """Up to `limit` entries that share most words with `text`. `history` is as for `memory`."""
        past, now = history_of(self._store, self.name), self._home.clock.now()
        where = "TRUE" if history else "ended IS NULL"
        found = hits(self._store, past, _words(text), now, limit, where)
        return [each.public() for each in entries.by_number(self._store, [h.number for h in found])]

    def ask(self, question: str) -> Answer:
        """An `Answer` to `question` from memory, with citations and dates."""
        _words(question)
        past = history_of(self._store, self.name)
        return answer(self._store, past, question, self._home.clock.now())

    @retry_transaction
    def forget(self, *ids: str) -> int:
        """Delete the entries with these `ids`, or none if one is unknown. Returns how many."""
        with self._store.transaction():
            numbers = []
            for name in ids:
                number = int(match[1]) if (match := _ID.fullmatch(str(name).strip())) else 0
                if [e.series for e in entries.by_number(self._store, [number])] != [self.name]:
                    raise InputError(
                        f"The series {self.name!r} has no entry {line(str(name), 40)!r}, so "
                        "nothing was forgotten. Give ids such as m12, as they are listed."
                    )
                numbers.append(number)
            where = "id IN (SELECT value FROM json_each(?))"
            return entries.delete(self._store, where, str(numbers))

    @retry_transaction
    def forget_all(self) -> int:
        """Delete every entry, and return how many. Its next run starts clean, as a first one."""
        with self._store.transaction():
            self._store.rows("DELETE FROM consolidations WHERE series = ?", self.name)
            return entries.delete(self._store, "series = ?", self.name)

    def _now(self) -> float:
        return self._home.clock.now().timestamp()


def _where(history: bool) -> str:
    return entries.UNEXPIRED if history else f"{entries.UNEXPIRED} AND ended IS NULL"


def _words(text: str) -> list[str]:
    if not isinstance(text, str) or len(text) > MAX_TEXT:
        raise InputError(f"A search or a question is text, of up to {MAX_TEXT:,} characters.")
    if not (found := words(text)):
        raise InputError(f"{line(text, 60)!r} has no word to look for. Name what it is about.")
    return found
