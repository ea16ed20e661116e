"""Finds what a home's runs and series refer to, so that the rest can be deleted.

Any hash in an event counts, whatever its field, so a new kind of event needs no code here.
"""

import json
import re
import zlib
from collections.abc import Iterable

from oncourse.ledger.database import storing
from oncourse.ledger.store import Store

_PAGE = 500
_HASH = re.compile(r'"([0-9a-f]{32})\\*"')
_JSON_STARTS = (b"{", b"[", b'"')
_EVENTS = (
    "SELECT id, kind, body FROM events WHERE run = (SELECT number FROM runs WHERE id = ?) "
    f"AND id > ? ORDER BY id LIMIT {_PAGE}"
)
_HELD = "SELECT hash FROM held_texts JOIN runs ON run = number WHERE id != ?"


class TextReferences:
    """What every run but one refers to.

    Attributes:
        sources: The source folders of each version of those runs' goals.
    """

    def __init__(self, store: Store, without: str) -> None:
        self._store, self._without = store, without
        self._reset()

    def _reset(self) -> None:
        self.sources: set[tuple[str, ...]] = set()
        self._hashes: set[str] = set()
        self._opened: set[str] = set()
        # The last event read of each run, by its id and its start.
        self._read: dict[tuple[str, float | None], int] = {}

    def catch_up(self) -> None:
        """Read what was written since the last call. Only the first call reads the whole home."""
        store = self._store
        heads = {(run, each.started): each.head for run, each in store.extents().items()}
        if self._read.keys() - heads.keys():
            self._reset()  # Another run was deleted meanwhile, and may have shared texts with ours.
        for key, head in heads.items():
            if key[0] != self._without and head != self._read.get(key):
                self._read[key] = self._read_run(key[0], self._read.get(key, 0))
        self._follow(name for (name,) in store.rows("SELECT edition FROM consolidations"))
        for (body,) in store.rows("SELECT body FROM memories"):
            self._follow(_HASH.findall(body))

    def unused(self) -> list[str]:
        """The other texts' hashes. Call it after `catch_up`, with every writer locked out."""
        used = self._hashes.union(name for (name,) in self._store.rows(_HELD, self._without))
        return [name for (name,) in self._store.rows("SELECT hash FROM texts") if name not in used]

    def _read_run(self, run: str, last: int) -> int:
        while rows := self._store.rows(_EVENTS, run, last):
            last = rows[-1][0]
            for _, kind, body in rows:
                # Most of a home's texts, and they refer to no other.
                if kind in ("model_call", "model_failed"):
                    self._hashes.update(_HASH.findall(body))
                else:
                    self._follow(_HASH.findall(body))
                if kind in ("started", "goal_edited"):
                    self.sources.add(tuple(json.loads(body)["goal"]["sources"]))
        return last

    def _follow(self, names: Iterable[str]) -> None:
        due = list(names)
        while due:
            if (name := due.pop()) not in self._opened:
                self._opened.add(name)
                self._hashes.add(name)
                due += self._hashes_in(name)

    def _hashes_in(self, name: str) -> list[str]:
        for (body,) in self._store.rows("SELECT body FROM texts WHERE hash = ?", name):
            with storing(self._store.path):
                if zlib.decompressobj().decompress(body, 1) in _JSON_STARTS:
                    return _HASH.findall(zlib.decompress(body).decode(errors="replace"))
        return []
