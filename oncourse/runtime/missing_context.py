"""Pauses a run that was given a context, when a process that has none would go on with it."""

from oncourse.journal.caller import Caller
from oncourse.journal.journal import Journal
from oncourse.journal.meter import Meter
from oncourse.ledger.ledger import Ledger


def pause_if_missing(ledger: Ledger, caller: Caller) -> bool:
    """Pause the run if it needs a context and the caller gave none. Returns whether it did."""
    if caller.context is not None or not ledger.state.plan.setup.needs_context:
        return False
    message = (
        "This run was given a context, which is not stored, and was resumed without one. "
        f"Go on with it from Python: agent.resume({ledger.run_id!r}, context=...)."
    )
    Journal(ledger, Meter(ledger), "caller").hold_run("user", message, "run")
    return True
