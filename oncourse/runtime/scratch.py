"""A journal for model calls that belong to no run, which gives them retries and a budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from oncourse.journal.journal import Journal, Parked
from oncourse.journal.meter import Meter
from oncourse.records.clock import Clock
from oncourse.records.errors import OncourseError
from oncourse.records.goal import Goal
from oncourse.records.setup import Setup
from oncourse.runtime.home import Home
from oncourse.runtime.pause_watch import open_pauses


@contextmanager
def scratch_journal(goal: Goal, setup: Setup, clock: Clock | None = None) -> Iterator[Journal]:
    """A temporary journal. With no run to pause, a pause is raised as an error."""
    with TemporaryDirectory(prefix="oncourse-") as folder:
        at_once = setup.model_copy(update={"batch": False})
        ledger = Home(folder, clock).create("scratch", goal, at_once)
        try:
            yield Journal(ledger, Meter(ledger), "scratch")
        except Parked:
            why = open_pauses(ledger)[-1].message.removesuffix(" Resume to try again.")
            raise OncourseError(why.replace("then resume", "then try again")) from None
