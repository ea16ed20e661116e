"""Sends a run's queued model calls as batches, and wakes their callers when replies have come."""

import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from oncourse.journal.effects import idempotency_key
from oncourse.journal.journal import Journal, Parked, Stopped
from oncourse.journal.meter import Meter
from oncourse.journal.provider_errors import may_be_billed, words_of
from oncourse.journal.retries import with_retries
from oncourse.ledger.batch_state import NEXT_CHECK, REPLIES, SEND
from oncourse.ledger.ledger import Ledger
from oncourse.models import batch_api
from oncourse.models.batch_api import BatchClient
from oncourse.models.batch_calls import load_params
from oncourse.models.chat_model import Model
from oncourse.records import events as ev
from oncourse.records.errors import StorageError
from oncourse.records.record import Json
from oncourse.runtime.batch_collector import BatchCollector, custom_id, record_receipt
from oncourse.runtime.pause_watch import answer
from oncourse.system.threads import on_calls_loop
from oncourse.text.bounded import count

# A batch is checked after a quarter of the time that it has taken so far, within these bounds.
SOONEST_CHECK, LATEST_CHECK = timedelta(seconds=30), timedelta(minutes=15)


class _Queued(NamedTuple):
    model: str
    reservation: int
    params: Json


class BatchSender:
    """Acts for a runner whenever no attempt can go on, so that each batch is as full as can be."""

    def __init__(self, ledger: Ledger, meter: Meter, models: Sequence[Model]) -> None:
        self._ledger, self._batches = ledger, ledger.state.batches
        self._journal = Journal(ledger, meter, "batch")
        self._models = {each.name: each for model in models for each in model.in_order}
        self._has_checked = False

    async def advance(self) -> None:
        """Collect what has ended. If that wakes nobody, send what is queued and set the timer."""
        batches = self._batches
        with suppress(Parked, Stopped):  # The run is paused or closed, or the API is down.
            if not (self._has_checked and NEXT_CHECK in batches.pauses):
                await self._collect()
            self._drop_unwanted()
            waiting, timer = map(batches.pauses.get, (REPLIES, NEXT_CHECK))
            if timer and not batches.sent:
                answer(self._ledger, timer, "batch")
            if waiting and (batches.has_news or not batches.calls):
                answer(self._ledger, waiting, "batch")
                return
            for calls in self._queued():
                model = calls[0].model
                await self._call_api(model, partial(self._send, model, calls))
            self._set_timer()

    def _client(self, model: str) -> BatchClient:
        """A batch may outlast its model's part in the run."""
        return BatchClient((self._models.get(model) or Model(model, "batch")).chat)

    async def _call_api(self, model: str, call: Callable[[], Awaitable[None]]) -> None:
        """An outage pauses the run as it does for any model call. Another error needs a person."""
        self._journal.proceed(model, closing=True)
        try:
            await on_calls_loop(with_retries(self._journal, model, call, is_model=True))
        except StorageError:
            raise
        except Exception as error:
            message = (
                f"The Message Batches API cannot be used: {words_of(error).rstrip('.')}. "
                "Resume to try again, or with --no-batch to make the calls directly."
            )
            raise self._journal.hold_run("user", message, "run") from error

    async def _collect(self) -> None:
        for batch in list(self._batches.sent.values()):
            model = batch.intent.input["model"]
            collector = BatchCollector(self._journal, batch, partial(self._client, model))
            if not collector.awaits_person():
                await self._call_api(model, collector.collect)
        self._has_checked = True

    def _drop_unwanted(self) -> None:
        """Free the reservations of queued calls that nobody would now make in a batch."""
        plan = self._ledger.state.plan
        for reserved in map(self._batches.calls.__getitem__, sorted(self._batches.queued)):
            assert reserved.batched
            model = reserved.batched.model
            is_over = reserved.subgoal and reserved.subgoal not in plan.unfinished
            if is_over or not plan.setup.batch or model not in self._models:
                dropped = ev.ModelFailed(
                    subgoal=reserved.subgoal,
                    attempt=reserved.attempt,
                    model=model,
                    failure="it was no longer wanted in a batch, and was not sent",
                    reservation=reserved.id,
                    billed=False,
                )
                self._ledger.append(dropped)

    def _queued(self) -> Iterator[list[_Queued]]:
        """The queued calls, as many as fit in each batch."""
        accounts = defaultdict(list)
        for reservation in sorted(self._batches.queued):
            call = self._batches.calls[reservation].batched
            assert call
            accounts[self._client(call.model).account].append((call, reservation))
        for calls in accounts.values():
            batch: list[_Queued] = []
            size = 0
            for call, reservation in calls:
                params = load_params(self._ledger, call)
                size += (more := len(json.dumps(params)))
                if batch and (len(batch) == batch_api.MOST_REQUESTS or size > batch_api.MOST_BYTES):
                    yield batch
                    batch, size = [], more
                batch.append(_Queued(call.model, reservation, params))
            yield batch

    async def _send(self, model: str, calls: list[_Queued]) -> None:
        """The API has no idempotency key, so the intent is stored first."""
        journal, client = self._journal, self._client(model)
        with self._ledger.store.lock:
            journal.proceed(model, closing=True)
            effect = f"{SEND}:{self._ledger.state.position}"
            intent = journal.record(
                ev.Intended,
                key=f"intent:{effect}",
                effect=effect,
                tool=SEND,
                input={"model": model, "calls": [each.reservation for each in calls]},
                idempotency_key=idempotency_key(journal, effect),
            )
        try:
            batch = await client.create([(custom_id(intent, n), params) for _, n, params in calls])
        except Exception as error:
            if may_be_billed(error) or batch_api.may_have_been_made(error):
                sent = self._batches.sent[effect]
                return BatchCollector(journal, sent, lambda: client).ask_if_sent(words_of(error))
            record_receipt(journal, intent, failure=words_of(error))
            raise
        return record_receipt(journal, intent, batch)

    def _set_timer(self) -> None:
        state, now = self._ledger.state, self._ledger.clock.now()
        sent = [batch for batch in self._batches.sent.values() if batch.pause not in state.pauses]
        if not sent or NEXT_CHECK in self._batches.pauses:
            return
        taken = now - max(batch.intent.at for batch in sent)
        until = now + min(max(taken / 4, SOONEST_CHECK), LATEST_CHECK)
        names = ", ".join(
            f"{batch.id or 'one whose id is not yet known'} ({count(batch.size, 'request')})"
            for batch in sent
        )
        message = f"A timer is running until the next check of the batches sent: {names}."
        self._journal.hold_run("until", message, "waiters", NEXT_CHECK, until=until)
