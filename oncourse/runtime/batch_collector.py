"""Records a batch's results as model calls, and asks a person about one that cannot be found."""

from collections.abc import Callable

from oncourse.journal import traces
from oncourse.journal.journal import Journal, Stopped
from oncourse.journal.messages import encode
from oncourse.journal.provider_errors import is_rejection, needs_person, words_of
from oncourse.ledger.batch_state import SEND, SentBatch
from oncourse.models.batch_api import BatchClient, NotRun, Outcome, Replied
from oncourse.models.batch_calls import at_batch_price, failure_key
from oncourse.models.call_budget import usage_of
from oncourse.records import events as ev
from oncourse.text.bounded import count, when


def custom_id(intent: ev.Intended, reservation: int) -> str:
    """A request's name in its batch. No other batch of any run has it."""
    return f"{intent.idempotency_key}-{reservation}"


def record_receipt(
    journal: Journal, intent: ev.Intended, batch: str | None = None, failure: str | None = None
) -> None:
    """Record the batch's id, or that none was made, which queues its calls again."""
    journal.record(
        ev.ToolCalled,
        key=intent.effect,
        tool=SEND,
        input={"id": batch} if batch else {},
        status="ok" if batch else "failed",
        failure=failure,
        effect=True,
    )


class BatchCollector:
    """Takes one batch as far as it can go. `connect` gives the client of its account."""

    def __init__(
        self, journal: Journal, batch: SentBatch, connect: Callable[[], BatchClient]
    ) -> None:
        self._journal, self._ledger = journal, journal.ledger
        self._batch, self._connect = batch, connect
        self._names = {custom_id(batch.intent, each): each for each in batch.calls}

    def awaits_person(self) -> bool:
        return self._batch.pause in self._ledger.state.pauses

    async def collect(self) -> None:
        """Record its results, if it has ended."""
        batch = self._batch
        answered = self._ledger.state.answers.get(batch.pause or "")
        if not batch.id and not answered:
            return self.ask_if_sent("its process stopped")
        if not batch.id and answered and answered.value == "retry":
            return record_receipt(self._journal, batch.intent, failure="a person had it sent again")
        client = self._connect()
        if not batch.id:
            await self._find(client)
        if not batch.id:
            return None
        if found := await client.look_up(batch.id):
            if found.archived_at:
                self._lose_the_rest("Anthropic no longer keeps its batch's results")
            elif found.processing_status == "ended":
                await self._take_results(client, batch.id)
        elif answered and answered.value == "retry":
            self._lose_the_rest("its batch was not found")
        else:
            self._ask(
                f"This API key's workspace has no batch {batch.id}. Set the key that sent it and "
                "answer done, or answer retry to pay for its requests again."
            )
        return None

    def ask_if_sent(self, why: str) -> None:
        self._ask(
            f"A batch of {count(self._batch.size, 'request')} was being sent on "
            f"{when(self._batch.intent.at)}, but no batch id was recorded ({why}). Did it reach "
            "Anthropic? If you cannot tell, answer done: the run then looks for it, and asks "
            "again if it is not there."
        )

    def _ask(self, message: str) -> None:
        intent = self._batch.intent
        shown = {"tool": SEND, "arguments": {"requests": self._batch.size}}
        self._journal.hold_run("uncertain", message, "waiters", intent.effect, **shown)

    async def _find(self, client: BatchClient) -> None:
        """Look for a batch that has no receipt. Only its results can prove which one it is."""
        intent = self._batch.intent
        alike = await client.made_near(intent.at, self._batch.size)
        for each in alike:
            readable = each.results_url and not each.archived_at
            if readable and await client.has_any(each.id, self._names):
                return record_receipt(self._journal, intent, each.id)
        if all(each.processing_status == "ended" for each in alike):
            self._ask(
                f"This API key's workspace has no such batch of {when(intent.at)}. Answer retry to "
                "send it, or done to look again."
            )
        return None

    async def _take_results(self, client: BatchClient, batch: str) -> None:
        read = 0
        async for name, outcome in client.results(batch):
            read += 1
            # After a crash, some have been recorded already.
            if (reservation := self._names.get(name, 0)) in self._batch.calls:
                self._settle(reservation, outcome)
        if read < self._batch.size:
            # The rest have been paid for, so they are read again, and not sent again.
            raise ConnectionError(f"the results of {batch} ended after {read:,} of them")
        self._lose_the_rest("its batch had no result for it")

    def _settle(self, reservation: int, outcome: Outcome) -> None:
        if isinstance(outcome, Replied):
            self._record_reply(reservation, outcome)
        elif isinstance(outcome, NotRun):
            self._fail(reservation, outcome.why)
        elif problem := needs_person(outcome):
            model, said = self._batch.intent.input["model"], words_of(outcome)
            self._journal.hold_run("user", f"{model}: {problem}, then resume. ({said})", "run")
            self._fail(reservation, said, own=False)
        else:
            self._fail(reservation, words_of(outcome), rejected=is_rejection(outcome))

    def _caller(self, reservation: int) -> tuple[Journal, ev.BatchedCall]:
        """The call, and a journal for the attempt or step that made it."""
        if not (reserved := self._ledger.refresh().batches.calls.get(reservation)):
            raise Stopped  # The run has been closed.
        assert reserved.batched
        whose = reserved.subgoal, reserved.attempt
        return Journal(self._ledger, self._journal.meter, "batch", *whose), reserved.batched

    def _record_reply(self, reservation: int, reply: Replied) -> None:
        journal, call = self._caller(reservation)
        usage = usage_of(self._ledger.state.plan.setup.prices, call.model, reply.message, sent=0)
        with traces.model_call(journal, call.model, call.role) as span:
            called = journal.record_text(
                ev.ModelCalled,
                encode(reply.message),
                key=call.call,
                role=call.role,
                model=call.model,
                input=call.input,
                status=reply.status,
                usage=at_batch_price(usage),
                reservation=reservation,
                worked=journal.meter.worked(),
            )
            span.replied(called)

    def _fail(
        self,
        reservation: int,
        why: str,
        *,
        own: bool = True,
        billed: bool = False,
        rejected: bool = False,
    ) -> None:
        """Its caller queues the call again when it wakes, unless its `own` failures stand."""
        journal, call = self._caller(reservation)
        journal.record(
            ev.ModelFailed,
            key=failure_key(call.call, reservation) if own else None,
            model=call.model,
            input=call.input,
            failure=why,
            reservation=reservation,
            billed=billed,
            rejected=rejected,
        )

    def _lose_the_rest(self, why: str) -> None:
        for reservation in sorted(self._batch.calls):
            self._fail(reservation, why, billed=True)
