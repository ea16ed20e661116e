"""Shows a run's progress, reading the ledger in a separate thread so as not to slow the run."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol

from oncourse.agent.run import Run
from oncourse.cli.output import tell
from oncourse.ledger.address import Address
from oncourse.ledger.batch_state import REPLIES
from oncourse.ledger.ledger import Ledger
from oncourse.records import events as ev
from oncourse.records.errors import StorageError
from oncourse.report.tally import tally
from oncourse.runtime.home import Home
from oncourse.views.next_command import answer_command
from oncourse.views.transcript import headline

_POLL_SECONDS = 0.2
_TOLD = (
    *(ev.Opened, ev.Indexing, ev.Indexed, ev.Planned, ev.Dispatched, ev.Merged, ev.Cancelled),
    *(ev.Paused, ev.Answered, ev.Idled, ev.GoalVersioned, ev.GoalFileRefused, ev.NoteTaken),
    *(ev.Withdrawn, ev.GapWithdrawn, ev.ModelFailed, ev.Assessed, ev.Closed, ev.StepRan),
    *(ev.Scoped, ev.Outlined, ev.OutlineReviewed, ev.SectionWritten, ev.Nested),
)
_TOLD_OF_NESTED = ("dispatched", "merged")


class Display(Protocol):
    def show(self, ledger: Ledger, events: Sequence[ev.Event]) -> None:
        """Show the events since the last call."""

    def close(self) -> None: ...


class Lines:
    """For a pipe or a log file: one plain line for each thing that happens."""

    def show(self, ledger: Ledger, events: Sequence[ev.Event]) -> None:
        for event in events:
            if isinstance(event, ev.Planned) and not event.add:
                continue
            if isinstance(event, ev.Scoped) and not event.questions:
                continue
            if isinstance(event, ev.StepRan) and not (event.add or event.note):
                continue
            if isinstance(event, ev.Nested) and event.inner not in _TOLD_OF_NESTED:
                continue
            if isinstance(event, ev.Paused) and event.subject == REPLIES:
                continue  # The timer that follows names the batch.
            if isinstance(event, ev.Answered) and event.by == "batch":
                continue
            if isinstance(event, _TOLD) or (isinstance(event, ev.Notified) and event.error):
                who = f"run {ledger.run_id}" if isinstance(event, ev.Opened) else event.subgoal
                said = f"{who}: {headline(event)}" if who else headline(event)
                if isinstance(event, ev.Assessed):
                    said = tally(ledger.state.plan, event.criteria)
                tell(f"{event.at.astimezone():%H:%M:%S} {said}")
            if isinstance(event, ev.Paused) and (answer := answer_command(ledger, event.pause)):
                tell(f"{event.at.astimezone():%H:%M:%S} to answer: {answer}")

    def close(self) -> None:
        pass


class _Tail:
    """The events of a run since this process started driving it. The run may not exist yet."""

    def __init__(self, home: Address, run_id: str) -> None:
        self._home, self._run_id = Home(home), run_id
        self.ledger = self._find()
        self._after = self.ledger.state.position if self.ledger else 0
        self._opened = False

    def _find(self) -> Ledger | None:
        return self._home.ledger(self._run_id) if self._run_id in self._home.ids() else None

    def look(self, display: Display) -> None:
        if not self.ledger:
            if not (found := self._find()):
                return
            # Skip the events that a fork inherited from its parent.
            self.ledger, self._after = found, found.state.fork.id if found.state.fork else 0
        events = Run(self.ledger).events(after=self._after)
        self._after = events[-1].id if events else self._after
        self._opened = self._opened or any(isinstance(event, ev.Opened) for event in events)
        if self._opened:
            display.show(self.ledger, events)


@contextmanager
def watching(home: Address, run_id: str) -> Iterator[None]:
    """Show the run on standard error while the block drives it."""
    tail, display, over = _Tail(home, run_id), _display(), threading.Event()

    def follow() -> None:
        # Ignore these: the run reports a failing disk itself, and must survive a closed terminal.
        with suppress(StorageError, OSError):
            try:
                while not over.wait(_POLL_SECONDS):
                    tail.look(display)
                tail.look(display)
            finally:
                display.close()

    thread = threading.Thread(target=follow, name="oncourse-progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _display() -> Display:
    if sys.stderr and sys.stderr.isatty():
        from oncourse.cli.tree import LiveTree, Terminal

        if (terminal := Terminal()).is_interactive:
            return LiveTree(terminal)
    return Lines()
