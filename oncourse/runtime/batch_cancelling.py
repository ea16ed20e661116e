"""Cancels the batches of a run that is over, and names any that could not be cancelled."""

import logging
from collections.abc import Iterable

from oncourse.ledger.batch_state import CANCEL, SentBatch
from oncourse.ledger.ledger import Ledger
from oncourse.records.events import ToolCalled
from oncourse.text.bounded import count, when

_log = logging.getLogger("oncourse")


def cancel_batches(ledger: Ledger, record: bool = True) -> None:
    """Cancel the batches that the run has not collected. A deleted run can `record` nothing."""
    if not (batches := list(ledger.state.batches.sent.values())):
        return
    from oncourse.models.batch_api import cancel

    left = []
    for batch in batches:
        if not (batch.id and cancel(batch.id)):
            left.append(batch)
        elif record:
            key, named = f"{CANCEL}:{batch.intent.effect}", {"id": batch.id}
            ledger.append(ToolCalled(key=key, tool=CANCEL, input=named, status="ok", effect=True))
    if left:
        _log.warning("%s", not_cancelled(left))


def not_cancelled(batches: Iterable[SentBatch]) -> str:
    """Names batches that may still be running, or is empty if there are none."""
    names = ", ".join(
        f"{batch.id or 'one with no recorded id'} ({count(batch.size, 'request')}, sent on "
        f"{when(batch.intent.at)})"
        for batch in batches
    )
    return names and (
        f"These batches were not cancelled, which takes their id and a working ANTHROPIC_API_KEY, "
        f"and may still be billed: {names}. Cancel them in Anthropic's Console."
    )
