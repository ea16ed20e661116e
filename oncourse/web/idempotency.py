"""Makes an action safe to send twice: requests with one `Idempotency-Key` have one effect.

An action that writes an event gives it the request's key, and a ledger takes each key once. One
that makes a run goes through `make_run_once`. Both hold across a restart of the server.
"""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Header
from filelock import FileLock

from oncourse.ledger.database import storing
from oncourse.records.record import digest
from oncourse.runtime.home import Home
from oncourse.system.files import atomic_write


def _request_key(idempotency_key: Annotated[str | None, Header()] = None) -> str | None:
    return f"request:{digest(idempotency_key)}" if idempotency_key else None


RequestKey = Annotated[str | None, Depends(_request_key)]


def make_run_once(
    home: Home, key: str | None, wanted: str | None, make: Callable[[str], object]
) -> str:
    """The id of the run that this request made. `make` is called with it if there is none yet."""
    run = wanted or home.new_id()
    if key is None:
        make(run)
        return run
    record = home.path / "requests" / key.removeprefix("request:")
    with storing(record):
        record.parent.mkdir(parents=True, exist_ok=True)
    # The first sending may still be under way.
    with FileLock(record.parent / "lock"):
        with storing(record):
            if record.exists() and (made := record.read_text()) in home.ids():
                return made
            home.store.check_unused(run)
            # Before the run is made, so that no crash leaves a run that its request cannot find.
            with atomic_write(record) as partial:
                partial.write_bytes(run.encode(errors="replace"))
        make(run)
    return run
