"""Caches a long run's state in a file, so that opening the run applies only later events.

The ledger stays the authority. A snapshot is ignored if it is damaged, or was made by other code or
from a different history. A failure to write one is ignored too.
"""

import gc
import hashlib
import io
import pickle
import sys
import zlib
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import pydantic
from pydantic_core import TzInfo

from oncourse.ledger.batch_state import BatchState, SentBatch
from oncourse.ledger.deaths import Deaths
from oncourse.ledger.draft_state import DraftState
from oncourse.ledger.drift import Drift, Period
from oncourse.ledger.finding_log import FindingLog, LoggedMerge
from oncourse.ledger.merged_results import FindingIndex, MergedResults
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.state import RunState
from oncourse.ledger.store import Store
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.events import Merged
from oncourse.records.record import Record
from oncourse.records.result import Result
from oncourse.system.files import atomic_write

LEAST_EVENTS = 2_000
# A run that waits may be opened by a new process at each wake.
LEAST_WHEN_IDLE = 200
# A snapshot's cost grows with the run's length, so the interval between them grows too.
_SPACING = 40
_OWN = (RunState, PlanState, SubgoalRecord, DraftState, Drift, Period, FindingIndex, MergedResults)
_FOLDS = (Deaths, BatchState, SentBatch, FindingLog, LoggedMerge)
_PLAIN = (*_OWN, *_FOLDS, Counter, OrderedDict, deque, datetime, timedelta, timezone, TzInfo)


class StateSnapshot:
    """One run's snapshot. `position` is the last event in the one last read or written."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._store, self._run = store, run_id
        self._path = store.home / "snapshots" / run_id
        self.position = 0

    def load(self) -> RunState | None:
        try:
            data = zlib.decompress(self._path.read_bytes())
            if not data.startswith(_CODE):
                return None
            with _no_collecting():
                mark, state = _Reader(io.BytesIO(data.removeprefix(_CODE))).load()
        except (OSError, zlib.error, pickle.UnpicklingError):
            return None
        # A restored backup, or a run made again under the same id, has another event there.
        if not isinstance(state, RunState) or mark != self._mark(state):
            return None
        state.plan.results.read, self.position = self._result, state.position
        return state

    def save_if_due(self, state: RunState) -> None:
        least = min(LEAST_EVENTS, LEAST_WHEN_IDLE) if state.idle else LEAST_EVENTS
        if state.position - self.position < max(least, state.position // _SPACING):
            return
        self.position = state.position
        with _no_collecting():
            data = _CODE + pickle.dumps((self._mark(state), state), pickle.HIGHEST_PROTOCOL)
        with suppress(OSError), atomic_write(self._path) as partial:
            partial.write_bytes(zlib.compress(data, 1))

    def _mark(self, state: RunState) -> list[str | None]:
        ends = (self._store.event(self._run, number) for number in (1, state.position))
        return [event.model_dump_json() if event else None for event in ends]

    def _result(self, number: int) -> Result:
        event = self._store.event(self._run, number)
        assert isinstance(event, Merged)
        return event.result


class _Reader(pickle.Unpickler):
    """Unpickles only records and state classes, so that an untrusted home cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        found = getattr(sys.modules.get(module), name, None)
        if isinstance(found, type) and (found in _PLAIN or issubclass(found, Record)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a run's state")


def _hash_of_code() -> bytes:
    """A hash of the whole package, since any change may alter the state made from the events."""
    made = hashlib.sha256(pydantic.VERSION.encode())
    for file in sorted(Path(__file__).parent.parent.rglob("*.py")):
        made.update(file.read_bytes())
    return made.digest()


# Computed at import, since an upgrade may replace the files while this process runs.
_CODE = _hash_of_code()


@contextmanager
def _no_collecting() -> Iterator[None]:
    """Suspend garbage collection, which so many new live objects would trigger repeatedly."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
