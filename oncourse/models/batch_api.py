"""Anthropic's Message Batches API, through its SDK."""

import logging
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import anthropic
import httpx2
from anthropic.types.messages import MessageBatch, MessageBatchResult
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from oncourse.adapters.private_names import claude_client, claude_reply
from oncourse.models import providers, sending
from oncourse.records.errors import describe
from oncourse.records.record import Json

# The API takes 100,000 requests or 256 MB. A batch is built in memory, so this keeps well below.
MOST_REQUESTS, MOST_BYTES = 100_000, 100_000_000
# How far the time that Anthropic gives a batch may be from that of its intent.
_NEAR = timedelta(hours=1)
_CANCEL_SECONDS = 20
# A result has only an error's type. These are the statuses that a direct call gets with each.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "timeout_error": 504,
    "overloaded_error": 529,
}

_log = logging.getLogger("oncourse")


@dataclass(frozen=True)
class Replied:
    message: AIMessage
    status: sending.Status


@dataclass(frozen=True)
class NotRun:
    """The batch expired, or was cancelled, before it came to the request. That is not billed."""

    why: str


Outcome = Replied | NotRun | anthropic.APIStatusError


class BatchClient:
    """The batches of the account that a Claude model uses."""

    def __init__(self, chat: BaseChatModel) -> None:
        self._chat = chat
        client: anthropic.AsyncAnthropic = claude_client(chat)
        self._batches = client.messages.batches
        # Models with the same account can share a batch.
        self.account = str(client.base_url), client.api_key, client.auth_token

    async def create(self, requests: Sequence[tuple[str, Json]]) -> str:
        """Send requests, each with its custom id. Returns the batch's id."""
        betas = {beta: None for _, params in requests for beta in params.get("betas", ())}
        listed: list[Any] = [
            {"custom_id": name, "params": {k: v for k, v in params.items() if k != "betas"}}
            for name, params in requests
        ]
        headers = {"anthropic-beta": ",".join(betas)} if betas else None
        return (await self._batches.create(requests=listed, extra_headers=headers)).id

    async def look_up(self, batch: str) -> MessageBatch | None:
        """The batch, or None if this account has none of that id."""
        try:
            return await self._batches.retrieve(batch)
        except anthropic.NotFoundError:
            return None

    async def made_near(self, when: datetime, size: int) -> list[MessageBatch]:
        """The account's batches of this many requests that were made at about that time."""
        found = []
        async for batch in self._batches.list(limit=1_000):
            if batch.created_at < when - _NEAR:
                break  # The newest come first.
            counts = batch.request_counts
            failed = counts.errored + counts.canceled + counts.expired
            if batch.created_at <= when + _NEAR and size == (
                counts.processing + counts.succeeded + failed
            ):
                found.append(batch)
        return found

    async def has_any(self, batch: str, names: Collection[str]) -> bool:
        """Whether an ended batch's first result has one of these custom ids."""
        results = await self._batches.results(batch)
        try:
            async for each in results:
                return each.custom_id in names
            return False
        finally:
            await results.close()

    async def results(self, batch: str) -> AsyncIterator[tuple[str, Outcome]]:
        """Each request's custom id and outcome, in no order."""
        async for each in await self._batches.results(batch):
            yield each.custom_id, self._outcome(each.result)

    def _outcome(self, result: MessageBatchResult) -> Outcome:
        if result.type == "succeeded":
            return Replied(*sending.ending_of(claude_reply(self._chat, result.message)))
        if result.type != "errored":
            return NotRun("it expired" if result.type == "expired" else "its batch was cancelled")
        error = result.error.error
        if "prompt is too long" in error.message or _STATUSES.get(error.type) == 413:
            return Replied(sending.overflow(), "overflow")
        request = httpx2.Request("POST", self.account[0])
        response = httpx2.Response(_STATUSES.get(error.type, 500), request=request)
        said = f"{error.type}: {error.message}"
        return anthropic.APIStatusError(said, response=response, body=result.error.to_dict())


def may_have_been_made(error: BaseException) -> bool:
    """Whether the server's own error leaves it unknown if a batch was created."""
    return isinstance(error, anthropic.APIStatusError) and error.status_code in (500, 502, 504)


def cancel(batch: str) -> bool:
    """Cancel a batch with the key in the environment. Returns whether it will run no further."""
    if not providers.keys_for("anthropic:"):
        return False
    try:
        with anthropic.Anthropic(timeout=_CANCEL_SECONDS, max_retries=1) as client:
            if client.messages.batches.retrieve(batch).processing_status == "in_progress":
                client.messages.batches.cancel(batch)
    except anthropic.AnthropicError as error:
        _log.warning("Cancelling the batch %s failed: %s", batch, describe(error, 300))
        return False
    return True
