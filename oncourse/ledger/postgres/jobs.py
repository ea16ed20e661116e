"""procrastinate's job manager on our own connection, so that a job and its lease change together.

Its `Worker` is not used: that would let a stalled process finish a job that has been handed on,
and it stops when the server restarts.
"""

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar, cast

from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from oncourse.ledger.postgres.connection import Connection, Sql

if TYPE_CHECKING:
    from procrastinate.manager import JobManager

T = TypeVar("T")


def manager(connection: Connection) -> "JobManager":
    from procrastinate.manager import JobManager  # Slow to load, and `status` has no need of it.

    return JobManager(cast(Any, _Connector(connection)))


def run_now(call: Coroutine[Any, Any, T]) -> T:
    """The result of a manager's call. On this connector none ever waits, so none needs a loop."""
    try:
        call.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("the job manager waited for something other than its connector")


class _Connector:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        def run(sql: Sql) -> list[dict[str, Any]]:
            given = {name: _adapted(value) for name, value in arguments.items()}
            cursor = sql.cursor(row_factory=dict_row).execute(query, given)
            return cursor.fetchall() if cursor.description else []

        return self._connection.use(run)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return (await self.execute_query_all_async(query, **arguments))[0]

    execute_query_async = execute_query_all_async


def _adapted(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_adapted, value))
    return Jsonb(value) if isinstance(value, dict) else value
