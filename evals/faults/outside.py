"""The world outside a run: what was really done and spent, the time, and the faults to come.

oncourse knows nothing of this record, so it, and not the ledger, says what happened.
"""

import os
import pickle
import signal
import threading
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from evals.faults.cases import Fault, Program
from oncourse import Agent, Budget, Goal, InputError, Run
from oncourse.testing import ManualClock

OBJECTIVE = {"objective": "Which coating lasts longest?", "done_when": ["Each life is known."]}
# Held for each change of the record, and by a kill, which so falls between two changes.
LOCK = threading.RLock()


@dataclass
class Outside:
    folder: Path
    program: Program
    run_id: str = "run"
    clock: ManualClock = field(default_factory=ManualClock)
    faults: list[Fault] = field(default_factory=list)
    service_down: bool = True
    renamed: bool = False
    # For each effect's label, one entry for each time that it happened.
    done: dict[str, set[str]] = field(default_factory=dict)
    # The model calls that may be billed to this run, with those before its fork.
    calls: int = 0
    # How far the clock has moved while some process drove this run or its parent.
    seconds_driven: float = 0
    # The limits that the person has set. After a fork they are not known until it shows them.
    limits: Budget | None = None
    # When each edition of the source was written.
    editions: list[datetime] = field(default_factory=list)
    numbers: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def sources(self) -> Path:
        return self.folder / "sources"

    def run(self) -> Run | None:
        """The run as another process would open it, unless a kill came before it was made."""
        try:
            return Agent(home=self.home, clock=self.clock).get(self.run_id)
        except InputError:
            return None

    def count(self, what: str) -> None:
        with LOCK:
            self.counts[what] += 1

    def next_number(self, name: str) -> int:
        with LOCK:
            self.numbers[name] += 1
            return self.numbers[name]

    def act(self, label: str, key: str | None) -> None:
        """Do an effect. A service that gets a key ignores one that it has seen."""
        with LOCK:
            times = self.done.setdefault(label, set())
            self.count("key sent again" if key in times else "effect done")
            times.add(key or f"call {len(times) + 1}")

    def due(self, kinds: Collection[str]) -> str | None:
        """Give the faults of these kinds a chance, and return the kind of one that takes it."""
        with LOCK:
            for fault in [each for each in self.faults if each.kind in kinds]:
                if fault.skips:
                    fault.skips -= 1
                    continue
                fault.times -= 1
                self.faults = [each for each in self.faults if each.times]
                self.count(f"fired: {fault.kind}")
                self.next_number("fault")
                return fault.kind
        return None

    def maybe_die(self, kind: str) -> None:
        with LOCK:
            if self.due([kind]):
                self.save()
                os.kill(os.getpid(), signal.SIGKILL)

    def save(self) -> None:
        (self.folder / "outside.pickle").write_bytes(pickle.dumps(vars(self)))

    def load(self) -> None:
        vars(self).update(pickle.loads((self.folder / "outside.pickle").read_bytes()))

    def change_source(self) -> None:
        with LOCK:
            self.sources.mkdir(exist_ok=True)
            text = f"This is edition {len(self.editions) + 1}. Log in with {self.program.secret}\n"
            (draft := self.folder / "draft").write_text(text, encoding="utf-8")
            draft.replace(self.sources / "stock.md")
            self.editions.append(self.clock.now())
            self.clock.advance(seconds=1)

    def edited_goal(self, excluded: str) -> Goal:
        """A goal that rules out the jobs with these letters, and leaves the settings alone."""
        background = f"Draft {self.next_number('goal')}. Log in with {self.program.secret}"
        out_of_scope = [f"Anything on sample {letter}" for letter in excluded]
        return Goal(**OBJECTIVE, out_of_scope=out_of_scope, background=background)
