"""Wraps any LangGraph checkpointer as an async one, and masks API keys in what it stores."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    Checkpoint,
    CheckpointTuple,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.sqlite import SqliteSaver

from oncourse.journal.caller import current_caller
from oncourse.ledger.database import storing
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import OncourseError, StorageError, describe
from oncourse.system.secrets import mask, scrub

Writes = Sequence[tuple[str, Any]]


class Checkpointer(BaseCheckpointSaver[Any]):
    """Uses a saver's async methods if it has them. `place` names it in errors."""

    def __init__(self, saver: BaseCheckpointSaver[Any], place: Path | str) -> None:
        super().__init__(serde=saver.serde)
        self._saver, self._place = saver, place
        self._sync_only: set[str] = set()

    async def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        with storing(self._place):
            if method not in self._sync_only:
                try:
                    return await getattr(self._saver, f"a{method}")(*args, **kwargs)
                except NotImplementedError:
                    self._sync_only.add(method)
            return getattr(self._saver, method)(*args, **kwargs)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with self._reading():
            found: CheckpointTuple | None = await self._call("get_tuple", config)
        return found

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Report a checkpoint that does not decode. Each serialiser has its own errors for that."""
        try:
            with storing(self._place):
                yield
        except (OncourseError, NotImplementedError):
            raise
        except Exception as error:
            raise StorageError(
                f"A checkpoint in {self._place} cannot be read ({describe(error, 200)}). If it is "
                "damaged, delete the run's checkpoints and resume: the ledger has its work."
            ) from error

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        with storing(self._place):
            try:
                found = [each async for each in self._saver.alist(*args, **kwargs)]
            except NotImplementedError:
                found = list(self._saver.list(*args, **kwargs))
        for each in found:
            yield each

    async def aput(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        kept = self._keyless_checkpoint(config, checkpoint, metadata)
        saved: RunnableConfig = await self._call("put", *kept, new_versions)
        return saved

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, *args: Any, **kwargs: Any
    ) -> None:
        await self._call("put_writes", config, self._keyless_writes(writes), *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._call("delete_thread", thread_id)

    # A graph that an executor's sync node or tool invokes calls these, from that thread.

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with self._reading():
            return self._saver.get_tuple(config)

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        kept = self._keyless_checkpoint(config, checkpoint, metadata)
        with storing(self._place):
            return self._saver.put(*kept, new_versions)

    def put_writes(self, config: RunnableConfig, writes: Writes, *args: Any, **kwargs: Any) -> None:
        with storing(self._place):
            self._saver.put_writes(config, self._keyless_writes(writes), *args, **kwargs)

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self._saver.get_next_version(current, channel)

    def _keyless_checkpoint(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any
    ) -> tuple[RunnableConfig, Checkpoint, Any]:
        kept = checkpoint.copy()
        kept["channel_values"] = dict(self._keyless_writes(checkpoint["channel_values"].items()))
        config = _without_callers_values(config)
        # A saver adds the config's strings to the metadata, unless it has them already.
        about = get_checkpoint_metadata(config, metadata).items()
        return config, kept, {name: scrub(v) if isinstance(v, str) else v for name, v in about}

    def _keyless_writes(self, writes: Iterable[tuple[str, Any]]) -> Writes:
        """Mask keys in the serialised form, since a user's graph may hold one in any object."""
        kept = []
        for channel, value in writes:
            form, data = self.serde.dumps_typed(value)
            masked = mask(data)
            kept.append(
                (channel, value if masked == data else self.serde.loads_typed((form, masked)))
            )
        return kept


def _without_callers_values(config: RunnableConfig) -> RunnableConfig:
    """A caller's config is not stored, since it may hold a user's credentials."""
    given = current_caller().config
    names = {*given.get("configurable", {}), *given.get("metadata", {})} - {"thread_id"}
    kept = config.copy()
    kept["configurable"] = {n: v for n, v in config["configurable"].items() if n not in names}
    kept["metadata"] = {n: v for n, v in config.get("metadata", {}).items() if n not in names}
    return kept


@contextmanager
def open_checkpointers(
    given: BaseCheckpointSaver[Any] | None, ledger: Ledger, file: Path
) -> Iterator[Callable[[Ledger], Checkpointer]]:
    """Gives the checkpointer for a lease's ledger: the user's, the home's Postgres, or `file`."""
    if given is not None:
        checkpointer = Checkpointer(given, "the checkpointer")
        yield lambda _: checkpointer
    elif ledger.store.shared:
        from oncourse.runtime.postgres_saver import FencedPostgresSaver

        FencedPostgresSaver(ledger).set_up()
        yield lambda fenced: Checkpointer(FencedPostgresSaver(fenced), "the checkpointer")
    else:
        with storing(file):
            connection = sqlite3.connect(file, check_same_thread=False)
        with closing(connection):
            with storing(file):
                # A checkpoint lost to a power cut only makes a node run twice, which is harmless.
                connection.execute("PRAGMA synchronous = NORMAL")
            checkpointer = Checkpointer(SqliteSaver(connection), file)
            yield lambda _: checkpointer
