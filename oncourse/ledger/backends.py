"""Opens the SQLite or Postgres database at an address."""

from importlib.util import find_spec
from pathlib import Path

from oncourse.ledger.address import Address
from oncourse.ledger.database import Database
from oncourse.ledger.sqlite import SQLite
from oncourse.records.errors import InputError


def connect(address: Address) -> Database:
    """Open a home's database, and make or migrate it if need be."""
    if not address.is_postgres:
        return SQLite(Path(address.name))
    _need_extra()
    from oncourse.ledger.postgres.backend import Postgres

    return Postgres(address)


def exists(address: Address) -> bool:
    """Whether a home exists at the address. It creates nothing."""
    if not address.is_postgres:
        return Path(address.name, "ledger.db").exists()
    _need_extra()
    from oncourse.ledger.postgres.backend import has_home

    return has_home(address)


def _need_extra() -> None:
    if not (find_spec("psycopg") and find_spec("procrastinate")):
        raise InputError("A home in Postgres needs an extra: pip install 'oncourse[postgres]'")
