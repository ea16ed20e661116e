"""LangGraph's Postgres saver on the home's own connection, with each write fenced by a lease."""

from collections.abc import Iterator
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver

from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.postgres.backend import Postgres
from oncourse.ledger.postgres.connection import Sql
from oncourse.runtime.queues import Queue

_HAS_TABLES = (
    "SELECT 1 FROM pg_tables WHERE schemaname = 'oncourse' AND tablename = 'checkpoint_migrations'"
)


class _Saver(PostgresSaver):
    # Its tables are made in one transaction, where no index can be built concurrently.
    MIGRATIONS = [each.replace(" CONCURRENTLY", "") for each in PostgresSaver.MIGRATIONS]


class FencedPostgresSaver(BaseCheckpointSaver[str]):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self._ledger, self._connection = ledger, cast(Postgres, ledger.store.db).connection
        self._saver = _Saver(cast(Any, None), serde=self.serde)

    def _on(self, sql: Sql) -> PostgresSaver:
        self._saver.conn = sql
        return self._saver

    @retry_transaction
    def set_up(self) -> None:
        """Make LangGraph's tables, or bring them up to its version."""
        rows = self._connection.rows
        done = rows(_HAS_TABLES) and rows("SELECT v FROM checkpoint_migrations")
        if len(done) < len(_Saver.MIGRATIONS):
            with self._connection.transaction("checkpoints"):
                self._connection.use(lambda sql: self._on(sql).setup())

    @retry_transaction
    def _write(self, method: str, *args: Any, **kwargs: Any) -> Any:
        # Flushed, unlike SQLite's: a process outlives the server's crash, and its next checkpoint
        # has only the channels that changed since this one.
        with self._connection.transaction(None, self._ledger.fence):
            return self._connection.use(lambda sql: getattr(self._on(sql), method)(*args, **kwargs))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._connection.use(lambda sql: self._on(sql).get_tuple(config))

    def list(self, *args: Any, **kwargs: Any) -> Iterator[CheckpointTuple]:
        yield from self._connection.use(lambda sql: [*self._on(sql).list(*args, **kwargs)])

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return cast(RunnableConfig, self._write("put", *args, **kwargs))

    def put_writes(self, *args: Any, **kwargs: Any) -> None:
        self._write("put_writes", *args, **kwargs)

    def delete_thread(self, thread_id: str) -> None:
        self._write("delete_thread", thread_id)

    def get_next_version(self, current: str | None, channel: None) -> str:
        return self._saver.get_next_version(current, channel)

    def delete_run(self) -> None:
        """Delete every thread of the run."""
        self.set_up()
        query = "SELECT DISTINCT thread_id FROM checkpoints WHERE starts_with(thread_id, ?)"
        for (thread,) in self._connection.rows(query, f"{self._ledger.run_id}@"):
            self.delete_thread(thread)


def delete_scratch(ledger: Ledger) -> None:
    """Delete an ended run's checkpoints and queued jobs."""
    FencedPostgresSaver(ledger).delete_run()
    Queue(ledger, "attempt").clear()
    Queue(ledger, "planner").clear()
