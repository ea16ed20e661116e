"""Numbers the calls of a graph, which resumes from a checkpoint rather than from the start."""

import json
from collections import Counter
from itertools import count

from langchain_core.runnables import ensure_config

from oncourse.adapters.private_names import checkpointer_in, task_path
from oncourse.journal.attempt import Attempt
from oncourse.ledger.database import retry_transaction
from oncourse.records.events import Recorded
from oncourse.records.record import digest


class GraphAttempt(Attempt):
    """The same attempt, with a record of which task of the graph claimed which occurrence.

    Finished tasks do not run again, so counting from zero would give a later call an earlier one's
    result. `start` identifies this start of the graph: a new start counts from zero.
    """

    def __init__(self, attempt: Attempt, start: str) -> None:
        # Shared, not copied: the attempt graph stops it, and sees its pauses, through the original.
        self.__dict__ = vars(attempt)
        self._prefix = f"claim:{self.name}:{start}:"
        self._names: dict[str, str] = {}
        self._holders: dict[str, str] = {}
        self._last_holders: dict[str, str] = {}
        self._asked: Counter[str] = Counter()
        self._mine: dict[str, str] = {}
        for recorded in self.ledger.under(self._prefix, Recorded):
            self._apply(*json.loads(self.ledger.text(recorded.output)))

    def _reserve(self, identity: str) -> str:
        with self.ledger.store.lock:
            place = f"{_task()}/{identity}"
            slots = (f"{place}#{n}" for n in count(self._asked[place] + 1))
            slot = next(each for each in slots if self._names.get(each) not in self._mine)
            self._asked[place] = int(slot.rpartition("#")[2])
            if slot not in self._names:
                names = (f"{identity}:{n}" for n in count())
                self._note(slot, next(name for name in names if name not in self._holders), True)
            self._mine[self._names[slot]] = slot
            return self._names[slot]

    def forget(self, name: str) -> None:
        with self.ledger.store.lock:
            if slot := self._mine.pop(name, None):
                place, _, n = slot.rpartition("#")
                self._asked[place] = min(self._asked[place], int(n) - 1)

    def release(self, name: str) -> None:
        with self.ledger.store.lock:
            if self._holders.get(name) == (slot := self._mine.pop(name, "")):
                self._note(slot, name, False)

    def has_claimed(self, name: str) -> bool:
        # If this task claimed it before a restart but not since, it has reworded the call.
        slot = self._holders.get(name)
        return slot is not None and (name in self._mine or not slot.startswith(f"{_task()}/"))

    def is_under_way(self, name: str) -> bool:
        return name in self._mine

    def has_met(self, name: str) -> bool:
        slot = self._last_holders.get(name)
        return super().has_met(name) or bool(slot and not slot.startswith(f"{_task()}/"))

    @retry_transaction
    def _note(self, slot: str, name: str, held: bool) -> None:
        with self.ledger.transaction():
            output = self.ledger.put_json(json.dumps([slot, name, held]))
            self.record(Recorded, key=self._prefix + output, output=output)
        self._apply(slot, name, held)

    def _apply(self, slot: str, name: str, held: bool) -> None:
        self._names[slot] = name
        if held:
            self._holders[name] = self._last_holders[name] = slot
        else:
            del self._holders[name]


def _task() -> str:
    """A name for the current LangGraph task, which stays the same if the task is rerun."""
    path = task_path(config := ensure_config())
    # A subgraph with no checkpoints starts over, with new ids, when its parent's task does.
    return digest("|".join(path) if checkpointer_in(config) else path[0])[:16]
