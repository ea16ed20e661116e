"""procrastinate's job manager on our own connection, so that a job and its lease change together.

Its `Worker` is not used: that would let a stalled process finish a job that has been reassigned,
and it stops when the server restarts.
"""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar, cast

from oncourse.ledger.postgres.connection import Connection

if TYPE_CHECKING:
    from procrastinate.manager import JobManager

T = TypeVar("T")


def manager(connection: Connection) -> "JobManager":
    # Slow to load, and `status` has no need of it.
    from procrastinate.manager import JobManager

    from oncourse.ledger.postgres.connector import Connector

    return JobManager(Connector(connection))


def run_now(call: Coroutine[Any, Any, T]) -> T:
    """Run a job manager's async method synchronously. Most that we need have no sync form.

    With our connector they never suspend, so they need no event loop. A loop would not work anyway:
    this thread's may be running, and another thread would wait for the transaction that this one
    holds.
    """
    try:
        call.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("the job manager waited for something other than its connector")
