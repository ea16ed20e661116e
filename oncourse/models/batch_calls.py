"""A model call's side of `batch`: it is stored with its reservation, and its caller parks."""

import json
import logging
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.language_models import BaseChatModel

from oncourse.adapters.private_names import claude_params
from oncourse.journal.journal import Journal, Parked
from oncourse.ledger.batch_state import REPLIES
from oncourse.ledger.ledger import Ledger
from oncourse.models.cache_lifetime import Lifetime, lifetime_for, outlasts
from oncourse.models.conversation import Conversation
from oncourse.models.provider_apis import api_of
from oncourse.models.wrapped import Bindings
from oncourse.records.errors import InputError, OncourseError
from oncourse.records.events import BatchedCall, ModelFailed
from oncourse.records.record import Json
from oncourse.records.setup import Setup
from oncourse.records.usage import Usage

# What a request in a batch costs, against the same request made directly.
BATCH_PRICE = 0.5
# How often one call is sent before its failure stands.
MOST_SENDS = 5
_NOT_IN_BODY = ("stream", "timeout", "extra_headers", "extra_query")

_log = logging.getLogger("oncourse")


class RejectedRequestError(ModelInvalidRequestError):
    """A batch's result says that the request is invalid."""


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


def lifetime_in_batch(conversation: Conversation, took: timedelta) -> Lifetime | None:
    """What it shares is next sent in a later batch, so a mark must outlast what the last `took`."""
    wanted = lifetime_for(took, conversation.turn) if conversation.tools else conversation.lifetime
    return wanted if wanted and outlasts(wanted, took) else None


def failure_key(call: str, name: int | str = "") -> str:
    """The journal key of a failure that is the call's own, rather than the account's."""
    return f"failed:{call}:{name}"


def raise_if_failed(ledger: Ledger, call: str, model: str) -> None:
    """Raise if the call is not to be sent again. A person's resume gives it a fresh start."""
    if not (failures := ledger.under(failure_key(call), ModelFailed)):
        return
    with ledger.store.lock:
        raised, answers = ledger.state.raised, ledger.state.answers.values()
        resumed = max((a.id for a in answers if raised[a.pause].pause.kind == "user"), default=0)
    failures = [each for each in failures if each.model == model and each.id > resumed]
    if failures and failures[-1].rejected:
        raise RejectedRequestError(failures[-1].failure)
    if len(failures) >= MOST_SENDS:
        raise OncourseError(
            f"A request to {model} failed in {len(failures)} batches (the last: "
            f"{failures[-1].failure})."
        )


def wait_for_batch(journal: Journal) -> Parked:
    """Pause the caller until a batch has replies. All who wait share one pause."""
    message = "Model calls wait for replies from Anthropic's Message Batches API."
    return journal.hold_run("result", message, "waiters", REPLIES)


def params_of(chat: BaseChatModel, conversation: Conversation, bindings: Bindings) -> Json:
    """The body of the request that a direct call would make."""
    request = api_of(chat).request(conversation, bindings)
    bound = vars(request.runnable).get("kwargs", {}) | bindings.arguments | request.options
    params = claude_params(chat, request.messages, **bound)
    params |= params.pop("extra_body", None) or {}
    return {name: value for name, value in params.items() if name not in _NOT_IN_BODY}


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
