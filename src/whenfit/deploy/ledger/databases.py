"""What differs between SQLite and PostgreSQL: how to connect, and how to take a lock that dies with its holder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from whenfit.config.errors import InputError
from whenfit.config.files import make_private_file
from whenfit.data.sources.postgres import Server


class BusyError(Exception):
    """Another process kept the lock."""


class Sqlite:
    secrets: tuple[str, ...] = ()

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path.expanduser().resolve()
        if self._path.is_dir():
            raise InputError(self.name, "the ledger cannot be a folder.", "Name a file, such as whenfit-ledger.db.")
        self.engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        # Left to itself the driver would run a migration outside the transaction.
        sa.event.listen(self.engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))

    def _connect(self) -> sqlite3.Connection:
        make_private_file(self._path)
        return sqlite3.connect(self._path, timeout=60, isolation_level=None)

    def exists(self) -> bool:
        return self._path.exists()

    @contextmanager
    def lock(self, name: str, patience: float) -> Iterator[None]:
        """An open transaction on an empty file beside the ledger: SQLite knows how to lock on every system."""
        make_private_file(path := Path(f"{self._path}-{name}.lock"))
        with closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as holder:
            try:
                holder.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise BusyError from None
                raise
            yield


class Postgres(Server):
    def exists(self) -> bool:
        return True

    @contextmanager
    def lock(self, name: str, patience: float) -> Iterator[None]:
        """Held by a transaction, so that it also works through a pooler. Each schema is a ledger of its own."""
        holder = self.engine.connect()
        try:
            holder.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            holder.exec_driver_sql(f"SET LOCAL lock_timeout = {min(max(round(1000 * patience), 1), 2**31 - 1)}")
            key = sa.func.hashtext(sa.func.concat(sa.func.current_schema(), f" whenfit {name}"))
            try:
                holder.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
            except sa.exc.OperationalError as error:
                if getattr(error.orig, "sqlstate", None) == "55P03":
                    raise BusyError from None
                raise
            yield
        finally:
            # Dropped rather than rolled back, which would fail if the server has restarted meanwhile.
            holder.invalidate()
            holder.close()


def open_database(address: str) -> Sqlite | Postgres:
    if address.startswith("sqlite:///"):
        return Sqlite(Path(address.removeprefix("sqlite:///")))
    return Postgres(address, "ledger") if "://" in address or "password=" in address else Sqlite(Path(address))
