"""A model call's side of `batch`: it is stored with its reservation, and its caller parks."""

import json
import logging
from collections.abc import Sequence
from functools import cache

from oncourse.journal.journal import Journal, Parked
from oncourse.ledger.batch_state import REPLIES
from oncourse.ledger.ledger import Ledger
from oncourse.models.conversation import Conversation
from oncourse.records.errors import InputError, OncourseError
from oncourse.records.events import BatchedCall, ModelFailed
from oncourse.records.record import Json
from oncourse.records.setup import Setup
from oncourse.records.usage import Usage

# What a request in a batch costs, against the same request made directly.
BATCH_PRICE = 0.5

_log = logging.getLogger("oncourse")


class BatchedCallError(OncourseError):
    """A request failed in a batch, and is not sent again."""


def can_batch(model: str) -> bool:
    """Whether `provider:name` is served by Anthropic's own API."""
    return model.startswith("anthropic:")


def check_batch(models: Sequence[str]) -> None:
    """Refuse `batch` for roles of which none is Claude, and warn of any that is not."""
    others = ", ".join(dict.fromkeys(name for name in models if not can_batch(name)))
    if not any(map(can_batch, models)):
        raise InputError(
            "--batch (batch=True) sends calls through Anthropic's Message Batches API, so it needs "
            f"a Claude model on Anthropic's own API. This run has {others or 'no model'}. Give "
            "one, as with --model claude-sonnet-5-6, or use --no-batch."
        )
    if others:
        _warn_of(others)


@cache
def _warn_of(models: str) -> None:
    _log.warning("Only Claude's calls go in batches. %s: called directly, at full price.", models)


def is_batched(setup: Setup, model: str) -> bool:
    return setup.batch and can_batch(model)


def at_batch_price(usage: Usage) -> Usage:
    return usage.model_copy(update={"dollars": usage.dollars * BATCH_PRICE})


def failures_of(ledger: Ledger, call: str) -> list[ModelFailed]:
    """How the call with this key has failed in batches so far."""
    return ledger.under(f"failed:{call}:", ModelFailed)


def check_not_sent(journal: Journal, call: str) -> None:
    """Raise if the call with this key waits in a batch, or has failed in one for good."""
    ledger = journal.ledger
    if call in ledger.state.batches.keys:
        raise wait_for_batch(journal)
    if ledger.state.plan.setup.batch:
        for failed in failures_of(ledger, call):
            if failed.final:
                raise BatchedCallError(failed.failure)


def wait_for_batch(journal: Journal) -> Parked:
    """Pause the caller until a batch has replies. All who wait share one pause."""
    message = "Model calls wait for replies from Anthropic's Message Batches API."
    return journal.hold_run("result", message, "waiters", REPLIES)


def store_call(
    ledger: Ledger, conversation: Conversation, params: Json, call: str, role: str, model: str
) -> BatchedCall:
    """Store a request. Each message is a text of its own, so that later turns share it."""
    settings = {name: value for name, value in params.items() if name != "messages"}
    unsaved = conversation.unsaved
    return BatchedCall(
        call=call,
        role=role,
        model=model,
        input=[ledger.put_json(unsaved[h]) if h in unsaved else h for h in conversation.hashes],
        request=[ledger.put_json(json.dumps(part)) for part in (settings, *params["messages"])],
    )


def load_params(ledger: Ledger, call: BatchedCall) -> Json:
    """The request that `store_call` stored."""
    settings, *messages = (json.loads(ledger.text(name)) for name in call.request)
    return {**settings, "messages": messages}
