"""Keeps a planner, judge or user's step that kills its process from doing so for ever."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from oncourse.journal.journal import Journal
from oncourse.ledger.lease import this_process
from oncourse.records.errors import StorageError
from oncourse.records.events import HandedBack, Taken


@contextmanager
def counting_deaths(node: str, journal: Journal) -> Iterator[None]:
    """Around a step of the planner graph. Raises `Parked` if too many processes have died in it.

    Only the first step after a restart counts. No attempt has started by then to take the blame.
    """
    ledger = journal.ledger
    if node == "wait" or not ledger.state.deaths.restarted:
        yield
        return
    if deaths := ledger.state.deaths.too_many(None):
        code = "its code and tools" if journal.step else "your planner, judge and checks"
        message = (
            f"{deaths} processes died in the step `{node}`. Look for a crash or a lack of memory "
            f"in {code}, then `oncourse resume {ledger.run_id}`."
        )
        raise journal.hold_run("user", message, "run")
    ledger.append(Taken(by=this_process()))
    try:
        yield
    except BaseException:
        with suppress(StorageError):  # Report only the first error.
            if not ledger.state.ending:
                ledger.append(HandedBack())
        raise
