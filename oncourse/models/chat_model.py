"""Makes model calls: journals them, enforces the budget, and retries through outages."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel

from oncourse.adapters.private_names import model_name
from oncourse.journal import traces
from oncourse.journal.journal import E, Journal, StuckError
from oncourse.journal.messages import decode, encode
from oncourse.journal.provider_errors import is_rejection, may_be_billed, needs_person, words_of
from oncourse.journal.retries import with_retries
from oncourse.ledger.database import retry_transaction
from oncourse.models import batch_calls, providers, sending
from oncourse.models.call_budget import BYTES_PER_TOKEN, CallBudget, usage_of
from oncourse.models.conversation import Conversation, schema_of
from oncourse.models.model_reply import (
    CORRECTION_BYTES,
    UNUSABLE,
    DeclinedError,
    Reply,
    correction,
    problem_with,
)
from oncourse.models.profiles import Profile, profile_for
from oncourse.models.shared_prefix import NOTHING_SHARED, SharedPrefix
from oncourse.models.wrapped import Bindings, Chat, Errors, ModelCandidate, candidates
from oncourse.records.errors import OncourseError, describe
from oncourse.records.events import BatchedCall, ModelCalled, ModelFailed
from oncourse.records.record import digest
from oncourse.records.setup import Abilities
from oncourse.records.usage import Usage
from oncourse.system.threads import on_calls_loop
from oncourse.system.tracebacks import stored_traceback
from oncourse.text.bounded import paragraphs, size

Shape = TypeVar("Shape", bound=BaseModel)

TRIES = 3
LARGEST_PROMPT = 300_000
_PROBE = "probe:"


class Model:
    """A chat model in one role. It connects on first use, so making one needs no key."""

    # Whether it makes native tool calls, if the user knows better than its provider.
    native_tools: bool | None = None
    # The user's own figure for its context, and level of effort.
    context_window: int | None = None
    effort: str | None = None
    # What a run last knew of it, in case its server is down when it connects.
    last_known: Abilities | None = None
    # What the user adds to the system prompt of each `structured` call.
    instructions = ""

    def __init__(self, model: str | Chat | ModelCandidate, role: str) -> None:
        self.role = role
        self._given: str | BaseChatModel
        self._bindings, self._fallbacks = Bindings(), []
        self._after: Errors = ()
        if isinstance(model, str):
            self.name = self._given = providers.full_name(model)
        else:
            first, *rest = [model] if isinstance(model, ModelCandidate) else candidates(model)
            self._given, self._bindings, self._after = first.chat, first.bindings, first.after
            self._fallbacks = [Model(each, role) for each in rest]
            self.name = model_name(first.chat, **first.bindings.arguments)
        self._budget = CallBudget(self.name, closing=role in ("judge", "writer"))
        self._connected: tuple[dict[str, str], providers.Connected] | None = None

    def connect(self) -> providers.Connected:
        """Connect, unless it has. It reconnects when the key in the environment has changed."""
        keys = providers.keys_for(self._given) if isinstance(self._given, str) else {}
        if self._connected is None or self._connected[0] != keys:
            made = providers.connect(self._given, self.context_window, self.effort, self.last_known)
            self._connected = keys, made
        return self._connected[1]

    @property
    def chat(self) -> BaseChatModel:
        return self.connect().chat

    @property
    def abilities(self) -> Abilities:
        known = self.connect().abilities
        native = known.native_tools if self.native_tools is None else self.native_tools
        return known.model_copy(update={"model": self.name, "native_tools": native})

    @property
    def in_order(self) -> list["Model"]:
        """This model, and then its fallbacks."""
        return [self, *self._fallbacks]

    @property
    def profile(self) -> Profile:
        """What all of them can do, since any may be sent the same request."""
        able, stated = [each.connect().abilities for each in self.in_order], self.native_tools
        native = all(each.native_tools for each in able) if stated is None else stated
        return profile_for(min(each.context for each in able), native)

    @property
    def room(self) -> int:
        """The most bytes that a request may have."""
        window = self.profile.window
        most = min((window - providers.reply_tokens(window)) * BYTES_PER_TOKEN, LARGEST_PROMPT)
        return most - size(self.instructions)

    def can_be_asked(self, call: str) -> bool:
        """Whether this model should be asked an optional kind of call."""
        unscripted = (self.chat.metadata or {}).get("oncourse_unscripted", ())
        return self.profile.optional_calls and call not in unscripted

    @property
    def has_listed_verdicts(self) -> bool:
        """Whether it is scripted to judge from a list of replies, rather than by a function."""
        return bool((self.chat.metadata or {}).get("oncourse_listed_verdicts"))

    def room_after(self, system: str, shape: type[BaseModel]) -> int:
        """The bytes that `structured` has left for its message."""
        fixed = size(system) + size(json.dumps(schema_of(shape))) + TRIES * CORRECTION_BYTES
        if (left := self.room - fixed) < 2_000:
            what = "the goal, with the instructions," if self.instructions else "the goal"
            raise StuckError(
                f"{what} is too long for the {self.profile.window:,}-token context of "
                f"{self.name}. Shorten it, or use a larger model"
            )
        return left

    async def call(self, journal: Journal, conversation: Conversation) -> Reply:
        """The reply to the conversation so far: the recorded one, or else a new one."""
        conversation.turn += 1
        turn = f"model:{journal.name}:{conversation.name}:{conversation.turn}:"
        request = turn + digest("".join(conversation.hashes))
        called = await self._answer(journal, conversation, turn, request)
        message = decode(journal.ledger.text(called.output))
        assert isinstance(message, AIMessage)
        if called.status == "cut_off":
            conversation.cut_offs += 1
        return Reply(message, called.status)

    async def structured(
        self,
        journal: Journal,
        name: str,
        system: str,
        message: str,
        shape: type[Shape],
        check: Callable[[Shape], object] | None = None,
        shared: SharedPrefix = NOTHING_SHARED,
    ) -> Shape:
        """A reply of this shape, in a fresh context. `check` may refuse it with a ValueError."""
        system = paragraphs(self.instructions, system)
        conversation = Conversation(name, system, message, schema=schema_of(shape), shared=shared)
        for _ in range(TRIES):
            reply = await self.call(journal, conversation)
            reply.raise_if_refused(self.name)
            try:
                if reply.status != "ok":
                    raise ValueError(UNUSABLE[reply.status])
                value = shape.model_validate(reply.json())
                if check:
                    check(value)
                return value
            except ValueError as error:
                problem = problem_with(error)
            conversation.add(HumanMessage(correction(problem)))
        failure = DeclinedError if reply.status == "filtered" else StuckError
        raise failure(f"{self.name} gave no usable reply in {TRIES} tries (the last: {problem})")

    async def _answer(
        self, journal: Journal, conversation: Conversation, turn: str, request: str
    ) -> ModelCalled:
        key = f"{request}:{self.name}"
        if called := journal.ledger.get(key, ModelCalled):
            return called
        if key in journal.ledger.state.batches.keys:
            raise batch_calls.wait_for_batch(journal)
        fetch = partial(self._reply_or_refusal, journal, conversation, key)
        return await on_calls_loop(with_retries(journal, self.name, fetch, is_model=True))

    async def _reply_or_refusal(
        self, journal: Journal, conversation: Conversation, key: str
    ) -> ModelCalled:
        """A request that the provider rejects is recorded as refused, so it is not sent again."""
        try:
            return await self._first_reply(journal, conversation, key)
        except Exception as error:
            if not is_rejection(error):
                raise
            refusal = sending.refusal(words_of(error))
        await self._pause_if_all_are_rejected(journal, conversation.probe(), _PROBE + key)
        about: dict[str, Any] = {"key": key, "model": self.name, "role": self.role}
        about |= {"status": "refused", "usage": Usage(), "reservation": 0}
        record = partial(journal.record_text, ModelCalled, encode(refusal), **about)
        return _record(journal, conversation, record)

    async def _pause_if_all_are_rejected(
        self, journal: Journal, probe: Conversation, key: str
    ) -> None:
        """Tell a fault of the account, the model or the tools from a fault of one request."""
        try:
            if not journal.ledger.get(key, ModelCalled):
                await self._first_reply(journal, probe, key)
        except Exception as error:
            if isinstance(error, OncourseError) or needs_person(error):
                raise
            if is_rejection(error):
                message = (
                    f"{self.name}: the provider rejects every request as {self.role}. Mend the "
                    f"cause or choose another model, then resume. ({words_of(error)})"
                )
                raise journal.hold_run("user", message, "run") from error

    async def _first_reply(
        self, journal: Journal, conversation: Conversation, key: str
    ) -> ModelCalled:
        """Ask each in turn. If all fail, raise the first one's error, as LangChain does."""
        errors: list[Exception] = []
        for model in self.in_order:
            if errors and not isinstance(errors[-1], model._after):
                continue
            try:
                return await model._fetch(journal, conversation, key)
            except OncourseError:
                raise
            except Exception as error:
                errors.append(error)
        raise errors[0]

    async def _fetch(self, journal: Journal, conversation: Conversation, key: str) -> ModelCalled:
        setup = journal.ledger.state.plan.setup
        if batch_calls.is_batched(setup, self.name) and not key.startswith(_PROBE):
            await self._queue(journal, conversation, key)
        limit, worst = self._limit_and_worst_case(journal, conversation)
        reservation = await self._budget.reserve(journal, worst)
        about: dict[str, Any] = {"model": self.name, "reservation": reservation}
        with traces.model_call(journal, self.name, self.role) as span:
            try:
                chat = self.connect().limited_to(limit)
                message, status = await sending.send(chat, conversation, self._bindings, self.role)
            except BaseException as error:
                about |= {"failure": describe(error), "billed": may_be_billed(error)}
                about["traceback"] = stored_traceback(error)
                _record(journal, conversation, partial(journal.record, ModelFailed, **about))
                raise
            # An unfinished reply may have been longer than what came back of it.
            longest = None if status == "ok" else limit
            usage = usage_of(setup.prices, self.name, message, conversation.size, longest)
            self._budget.note(usage)
            about |= {"key": key, "role": self.role, "status": status, "usage": usage}
            about["worked"] = journal.meter.worked()
            record = partial(journal.record_text, ModelCalled, encode(message), **about)
            span.replied(called := _record(journal, conversation, record))
        return called

    async def _queue(self, journal: Journal, conversation: Conversation, key: str) -> NoReturn:
        """Queue the call for a batch, and pause until there are replies."""
        took = journal.ledger.state.batches.took
        conversation.lifetime = batch_calls.lifetime_in_batch(conversation, took)
        limit, worst = self._limit_and_worst_case(journal, conversation)

        def store() -> BatchedCall:
            chat = self.connect().limited_to(limit)
            params = batch_calls.params_of(chat, conversation, self._bindings)
            about = key, self.role, self.name
            return batch_calls.store_call(journal.ledger, conversation, params, *about)

        batch_calls.raise_if_failed(journal.ledger, key, self.name)
        await self._budget.reserve(journal, batch_calls.at_batch_price(worst), store)
        raise batch_calls.wait_for_batch(journal)

    def _limit_and_worst_case(
        self, journal: Journal, conversation: Conversation
    ) -> tuple[int, Usage]:
        """More than the usual limit after a reply was cut off, as far as the budget allows."""
        sent = conversation.size // BYTES_PER_TOKEN
        for cut_offs in range(conversation.cut_offs, -1, -1):
            limit = self.connect().reply_limit(self._bindings, cut_offs, sent)
            worst = self._budget.worst_case(journal, conversation, self.profile.window, limit)
            if not cut_offs or self._budget.covers(journal, worst):
                break
        return limit, worst


@retry_transaction
def _record(journal: Journal, conversation: Conversation, record: Callable[..., E]) -> E:
    """Store the request's texts, and with them the event that `record` makes of that `input`."""
    ledger, unsaved = journal.ledger, conversation.unsaved
    with ledger.transaction():
        # Most of a planner's texts were in its last request too.
        held = ledger.store.held(unsaved, ledger.run_id)
        # A text that contains an API key is stored with the key removed, so its hash differs.
        stored = {h: h if h in held else ledger.put_json(text) for h, text in unsaved.items()}
        event = record(input=[stored.get(h, h) for h in conversation.hashes])
    conversation.unsaved = {h: text for h, text in unsaved.items() if stored[h] != h}
    return event
