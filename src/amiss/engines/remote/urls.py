"""Open a database from its URL, read-only, without ever repeating the password."""

from __future__ import annotations

import re
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from amiss.engines.remote.engine import DatabaseEngine, guarded
from amiss.errors import AmissError, unknown
from amiss.passwords import passwords_in

# The password runs to the last @, so that one typed without escapes is still known for what it is.
_URL = re.compile(
    r"(?P<scheme>\w+)[\w+.-]*://(?:(?![^:@/]*:\d+/[^@]*\?)(?P<user>[^:/]*):(?P<password>.*)@)?(?P<rest>.*)", re.S
)
_STORAGE = ("abfs", "abfss", "az", "file", "ftp", "gcs", "gs", "hf", "http", "https", "s3", "s3a")
# The module that opens each: its `connect`, `backend_on`, `tables` and `table`.
_OPENERS = {
    "mariadb": "pymysql_backend",
    "mysql": "pymysql_backend",
    "postgres": "postgres",
    "postgresql": "postgres",
    "sqlite": "sqlite",
}


@dataclass(frozen=True)
class _Address:
    """A URL taken apart. `rest` is what follows the password."""

    scheme: str
    user: str = field(repr=False)
    password: str = field(repr=False)
    rest: str = field(repr=False)

    @property
    def secrets(self) -> list[str]:
        return passwords_in(self.url) + passwords_in(self.rest) + [self.password]

    @property
    def url(self) -> str:
        login = ":".join(quote(unquote(part), safe="") for part in (self.user, self.password))
        return f"{self.scheme}://{login + '@' if login != ':' else ''}{self.rest}"

    @property
    def path(self) -> Path:
        """The file of sqlite:///relative.db or sqlite:////absolute.db, for which three slashes also do."""
        typed = unquote(self.rest.partition("?")[0])
        found = [path for path in (Path(typed.removeprefix("/")).expanduser(), Path(typed)) if path.is_file()]
        if not found:
            raise AmissError(f"no database file {typed.removeprefix('/')!r}")
        return found[0].resolve()


def connect(url: str, table: str | None) -> DatabaseEngine:
    """Open a table of the database at this URL. If there is only one, it need not be named."""
    match = _URL.fullmatch(re.sub(r"(?i)^jdbc:", "", url.strip()))
    if match is None:
        raise AmissError("a database URL is written like postgresql://user@host/database or sqlite:///file.db")
    address = _Address(match["scheme"].lower(), match["user"] or "", match["password"] or "", match["rest"])
    if address.scheme in _STORAGE:
        raise AmissError(f"cannot open {address.scheme}:// addresses; download the file, or pass a Polars scan of it")
    opener = _open_duckdb if address.scheme == "duckdb" else _open_ibis
    return guarded(lambda: opener(address, table), f"cannot open the {address.scheme} database", address.secrets)


def needed(module: str, extra: str) -> Any:
    """Import an optional library, or name the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        missing = (error.name or module).partition(".")[0]
    raise AmissError(f"this needs {missing}; install it with: pip install 'amiss[{extra}]'")


def _open_duckdb(address: _Address, table: str | None) -> DatabaseEngine:
    duckdb = needed("duckdb", "duckdb")
    from amiss.engines.remote.duck import DuckEngine

    # Without the prefix, DuckDB guesses at other kinds of file, and downloads an extension to read them.
    connection = duckdb.connect(f"duckdb:{address.path}", read_only=True)
    connection.execute("SET enable_progress_bar = false")  # it is drawn on standard output
    connection.execute("SET TimeZone = 'UTC'")  # as Ibis does, so that a report does not depend on where it is made
    listing = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"
    name, parts = _chosen(table, connection.sql(listing).fetchall(), "main")
    quoted = ".".join('"' + part.replace('"', '""') + '"' for part in parts)
    return DuckEngine(connection.sql(f"FROM {quoted}"), name, connection.interrupt)


def _open_ibis(address: _Address, table: str | None) -> DatabaseEngine:
    ibis = needed("ibis", "sql")
    if address.scheme in _OPENERS:
        opener = needed(f"amiss.engines.remote.databases.{_OPENERS[address.scheme]}", "sql")
        backend = _owning(opener, opener.connect(address.path if address.scheme == "sqlite" else address.url))
        usual, tables = opener.tables(backend)
        name, (schema, inner) = _chosen(table, tables, usual)
        opened = opener.table(backend, schema, inner)
    elif entry_points(group="ibis.backends", name=address.scheme):
        backend = ibis.connect(address.url)
        name, (_, inner) = _chosen(table, [(None, name) for name in backend.list_tables()], None)
        opened = backend.table(inner)
    else:
        raise unknown("kind of database", address.scheme, ["duckdb", *_OPENERS])
    from amiss.engines.remote.sql import SqlEngine

    return SqlEngine(opened, name, address.secrets)


def _owning(opener: Any, connection: Any) -> Any:
    """An Ibis backend that closes the connection when it is done with, or if it cannot be made."""
    try:
        backend = opener.backend_on(connection)
    except BaseException:
        _close(connection)
        raise
    weakref.finalize(backend, _close, connection)
    return backend


def _close(connection: Any) -> None:
    with suppress(Exception):  # a driver may refuse if the connection is lost, or if another thread collects it
        connection.close()


def _chosen(asked: str | None, tables: Sequence[tuple[Any, str]], usual: str | None) -> tuple[str, tuple[Any, str]]:
    """The name of the table that was asked for, and its schema and name in the database's own list."""
    named = {f"{schema}.{name}": (schema, name) for schema, name in tables if schema is not None}
    short = {name if schema == usual else f"{schema}.{name}": (schema, name) for schema, name in tables}
    if not tables:
        raise AmissError("the database holds no table")
    if asked is None and len(tables) > 1:
        shown = ", ".join(map(repr, list(short)[:10])) + ", ..." * (len(short) > 10)
        raise AmissError(f"name a table with --table; choose from {shown}")
    asked = next(iter(short)) if asked is None else asked
    if found := short.get(asked) or named.get(asked):
        return asked, found
    raise unknown("table", asked, short)
