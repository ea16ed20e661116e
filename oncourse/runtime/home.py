"""`Home`: opens, lists and creates the runs in a folder or a database."""

import os
import re
import secrets
from functools import cached_property
from pathlib import Path

from oncourse.ledger.address import Address
from oncourse.ledger.backends import exists
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger, NoSuchRunError
from oncourse.ledger.store import Store
from oncourse.memory.membership import enrol
from oncourse.records.clock import Clock
from oncourse.records.errors import InputError
from oncourse.records.events import Started, Stepped
from oncourse.records.goal import Goal
from oncourse.records.setup import Setup
from oncourse.runtime.folder import RunFolder


class Home:
    """The folder or database that holds runs. Nothing is written until a run is created."""

    def __init__(
        self, address: Address | str | os.PathLike[str] | None, clock: Clock | None = None
    ) -> None:
        self.address = Address.of(address)
        self.clock = clock or Clock()

    @cached_property
    def store(self) -> Store:
        return Store(self.address)

    @property
    def path(self) -> Path:
        """Its folder on this machine."""
        return self.store.home if self.address.is_postgres else Path(self.address.name)

    def exists(self) -> bool:
        return "store" in vars(self) or exists(self.address)

    def ids(self) -> list[str]:
        """The ids of its runs, oldest first."""
        return self.store.runs() if self.exists() else []

    def ledger(self, run_id: str | None) -> Ledger:
        """A run's ledger; with no id, the latest run's."""
        if not (self.exists() and (latest := self.store.latest())):
            raise NoSuchRunError(
                f"There are no runs in {self.address}. Start one with `oncourse run`."
            )
        if run_id is not None:
            _check_is_text(run_id)
        return Ledger(self.store, latest if run_id is None else run_id, self.clock)

    def new_id(self) -> str:
        return f"{self.clock.now():%Y%m%d-%H%M}-{secrets.token_hex(3)}"

    def new_folder(self, run_id: str) -> RunFolder:
        """The folder for a run that is about to be made."""
        _check_is_text(run_id)
        if not re.fullmatch(r"\w[\w.-]*", run_id) or len(run_id.encode()) > 100:
            raise InputError(
                f"{run_id[:100]!r} cannot be a run's id. Use up to 100 letters, digits, . _ and -."
            )
        self.store.check_unused(run_id)
        folder = RunFolder(self.path, run_id)
        folder.make()
        return folder

    @retry_transaction
    def create(self, run_id: str, goal: Goal, setup: Setup) -> Ledger:
        first = Stepped(step=0, node="start", position=1, summary="started")
        with self.store.transaction():
            self.store.add_run(run_id)
            started = Started(key="started", goal=goal, setup=setup)
            self.store.append(run_id, [started, first], self.clock.now())
            enrol(self.store, run_id, goal, self.clock.now())
        return Ledger(self.store, run_id, self.clock)


def _check_is_text(run_id: object) -> None:
    if not isinstance(run_id, str):
        raise InputError(f"A run's id is text, as in `run.id`, not {type(run_id).__name__}.")
