"""Keeps model calls within the budget: each reserves its worst case, and then counts as used."""

import asyncio
from collections.abc import Callable, Mapping

from langchain_core.messages import BaseMessage

from oncourse.journal.journal import Journal
from oncourse.journal.messages import encode
from oncourse.ledger.database import retry_transaction
from oncourse.models import batch_calls, prices
from oncourse.models.conversation import Conversation
from oncourse.records.events import BatchedCall, Reserved
from oncourse.records.usage import Price, Usage
from oncourse.text.bounded import size

_Store = Callable[[], BatchedCall]

# Prose is over four bytes a token; code and tables are nearer three.
BYTES_PER_TOKEN = 3
_HIDDEN_TOKENS = 600


class CallBudget:
    """Reserves for one model in one role. A `closing` role may use the budget's last part."""

    def __init__(self, model: str, closing: bool) -> None:
        self._model, self._closing = model, closing
        self._dearest = Usage()

    def worst_case(
        self, journal: Journal, conversation: Conversation, window: int, limit: int
    ) -> Usage:
        # No tokenizer makes more than one token per byte.
        inputs = min(conversation.size + _HIDDEN_TOKENS, window)
        known = journal.ledger.state.plan.setup.prices
        return prices.worst_case(self._model, known, inputs, limit, conversation.lifetime == "1h")

    def covers(self, journal: Journal, worst: Usage) -> bool:
        return not journal.meter.shortfall(worst, self._closing)

    def note(self, usage: Usage) -> None:
        """No later call reserves less than this one used."""
        self._dearest = max(self._dearest, usage, key=lambda u: (u.dollars, u.tokens))

    async def reserve(self, journal: Journal, worst: Usage, store: _Store | None = None) -> int:
        """Reserve the call's worst-case cost, waiting if calls in flight have reserved the rest.

        A call for a batch has `store`, and is queued with its reservation.
        """
        ledger, closing = journal.ledger, self._closing
        while True:
            # A provider may bill for more than it was sent, such as its own tools' results.
            worst = Usage(
                lost_calls=1,
                tokens=max(worst.tokens, self._dearest.tokens),
                dollars=max(worst.dollars, self._dearest.dollars),
            )
            with ledger.store.lock:
                admit(journal, self._model, worst, closing)
                if reservation := _reservation(journal, worst, closing, store):
                    return reservation
                if ledger.state.batches.calls:
                    raise batch_calls.wait_for_batch(journal)
            await asyncio.sleep(0.02)


def admit(journal: Journal, model: str, worst: Usage, closing: bool) -> None:
    """Raise unless a call may start, and the budget covers its `worst` case."""
    with journal.ledger.store.lock:
        journal.proceed(model, closing)
        state = journal.ledger.state
        if state.budget.dollars and prices.cost(model, state.plan.setup.prices) is None:
            raise journal.hold_run("user", prices.unpriced(model), "run")
        if shortfall := journal.meter.shortfall(worst, closing):
            raise journal.hold_run("budget", holds="calls", **shortfall)


def usage_of(
    known: Mapping[str, Price],
    model: str,
    reply: BaseMessage,
    sent: int,
    written: int | None = None,
) -> Usage:
    """A call's usage as the provider reports it, or estimated from `sent` and `written`."""
    tokens = getattr(reply, "usage_metadata", None) or {
        "input_tokens": sent // BYTES_PER_TOKEN,
        "output_tokens": size(encode(reply)) // BYTES_PER_TOKEN if written is None else written,
    }
    return prices.settled(model, known, tokens)


@retry_transaction
def _reservation(journal: Journal, worst: Usage, closing: bool, store: _Store | None) -> int | None:
    """The id of a new reservation, unless the calls in flight hold what it needs."""
    with journal.ledger.transaction() as state:
        if journal.meter.must_wait(worst, closing):
            return None
        journal.record(Reserved, worst=worst, batched=store() if store else None)
        return state.position + 1
