"""`Driver`: records that a process has opened a run, and drives it until it ends or must wait."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from oncourse.adapters.caller_config import run_for
from oncourse.graphs.context import Roles
from oncourse.journal import traces
from oncourse.journal.caller import Caller
from oncourse.ledger.lease import this_process
from oncourse.ledger.ledger import Ledger
from oncourse.models.chat_model import Model
from oncourse.records.errors import StorageError
from oncourse.records.events import Opened
from oncourse.records.setup import Setup
from oncourse.runtime import pause_watch
from oncourse.runtime.attempt_runner import AttemptRunner
from oncourse.runtime.checkpointer import open_checkpointers
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.limits import dropped_by
from oncourse.runtime.missing_context import pause_if_missing
from oncourse.runtime.runner import Runner
from oncourse.views.reentry import write_progress


@dataclass(frozen=True)
class Driver:
    """Drives a run whose lease this process has."""

    roles: Roles
    models: Sequence[Model]
    checkpointer: BaseCheckpointSaver[Any] | None
    on_pause: pause_watch.OnPause | None
    caller: Caller

    async def drive(
        self,
        ledger: Ledger,
        setup: Setup,
        wait: bool,
        unattended: bool = False,
        consumes: bool = True,
    ) -> None:
        """The last three arguments are those of `Launcher.resume`."""
        can_go_on = self._open(ledger, setup, unattended)

        async def work() -> None:
            with traces.run(ledger) as span, self.attempt_runner(ledger) as attempts:
                await Runner(
                    attempts,
                    models=self.models,
                    sleeps=wait,
                    consumes=consumes,
                    on_pause=self.on_pause,
                    on_progress=lambda: write_progress(ledger, this_process()),
                ).drive()
                span.run_stopped()

        try:
            if can_go_on:
                await run_for(self.caller, ledger.run_id, work)
            else:
                await pause_watch.PauseNotifier(ledger, self.on_pause).tell()
        except BaseException:
            with suppress(StorageError):  # Report only the first error.
                write_progress(ledger, None)
            raise
        ledger.driven = False
        write_progress(ledger, None)

    @contextmanager
    def attempt_runner(self, ledger: Ledger) -> Iterator[AttemptRunner]:
        folder = RunFolder(ledger.store.home, ledger.run_id)
        folder.make()
        with open_checkpointers(self.checkpointer, ledger, folder.checkpoints) as checkpointer:
            yield AttemptRunner(self.roles, ledger, checkpointer)

    def _open(self, ledger: Ledger, setup: Setup, unattended: bool) -> bool:
        """Record this setup, and end the pauses that a resume ends. False if it cannot go on."""
        before = ledger.state.plan.setup
        # End the cooldown of any model that the run no longer uses.
        dropped = {*before.roles.values()} - {model.name for model in self.models}
        setup, limits = setup.following(before), dropped_by(ledger.state, setup.budget)
        ledger.append(Opened(setup=setup, shared=ledger.store.shared, limits=limits))
        if can_go_on := not pause_if_missing(ledger, self.caller):
            for pause in pause_watch.open_pauses(ledger):
                lifted = pause.kind == "user" and not unattended
                if lifted or ledger.state.raised[pause.id].subject in dropped:
                    pause_watch.answer(ledger, pause, "resume")
        if self.caller.listener and not self.caller.nested:
            self.caller.listener.opened(ledger)
        return can_go_on
