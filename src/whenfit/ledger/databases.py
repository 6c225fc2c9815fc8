"""What differs between SQLite and PostgreSQL: how to connect, and how to take a lock that dies with its holder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from whenfit.core.errors import InputError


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
        return sqlite3.connect(self._path, timeout=60, isolation_level=None)

    def exists(self) -> bool:
        return self._path.exists()

    @contextmanager
    def lock(self, name: str, patience: float) -> Iterator[None]:
        """An open transaction on an empty file beside the ledger: SQLite knows how to lock on every system."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(f"{self._path}-{name}.lock", timeout=patience, isolation_level=None)) as holder:
            try:
                holder.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise BusyError from None
                raise
            yield


class Postgres:
    def __init__(self, address: str) -> None:
        url = _parse(address)
        self.secrets = tuple(filter(None, [url.password, *url.normalized_query.get("password", ())]))
        self.name = sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database).render_as_string()
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "30", **url.query})
        try:
            self.engine = sa.create_engine(url, poolclass=sa.NullPool)
        except ImportError:
            raise InputError(self.name, "PostgreSQL needs psycopg.", "Install whenfit's postgres extra.") from None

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
    return Postgres(address) if "://" in address or "password=" in address else Sqlite(Path(address))


def _parse(address: str) -> sa.URL:
    """No message quotes the address, since it may hold a password."""
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An unescaped mark would put part of the password where the host or database belongs.
    if url is None or "@" in f"{url.host}{url.database}" or url.get_backend_name() not in ("postgresql", "postgres"):
        repair = "Give a file, or postgresql://user@host:5432/database. Percent-encode any password, or set PGPASSWORD."
        raise InputError("ledger", "it is neither a path nor a PostgreSQL URL.", repair)
    return url
