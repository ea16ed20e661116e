"""A procrastinate connector that runs each query on our connection, in its open transaction.

procrastinate's own connectors take a connection from a pool for each query. Only a few of the
manager's methods accept `connection=`, and those that fetch, finish and retry a job do not.
"""

from typing import Any, LiteralString

from procrastinate import BaseConnector
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from oncourse.ledger.postgres.connection import Connection, Sql
from oncourse.records.record import Json


class Connector(BaseConnector):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get_sync_connector(self) -> BaseConnector:
        return self

    def execute_query_all(self, query: LiteralString, **arguments: Any) -> list[Json]:
        def run(sql: Sql) -> list[Json]:
            given = {name: _adapted(value) for name, value in arguments.items()}
            cursor = sql.cursor(row_factory=dict_row).execute(query, given)
            return cursor.fetchall() if cursor.description else []

        return self._connection.use(run)

    async def execute_query_all_async(self, query: LiteralString, **arguments: Any) -> list[Json]:
        return self.execute_query_all(query, **arguments)

    async def execute_query_one_async(self, query: LiteralString, **arguments: Any) -> Json:
        return self.execute_query_all(query, **arguments)[0]

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        self.execute_query_all(query, **arguments)


def _adapted(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_adapted, value))
    return Jsonb(value) if isinstance(value, dict) else value
