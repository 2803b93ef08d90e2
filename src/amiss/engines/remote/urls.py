"""Open a database from its URL, read-only, without ever repeating the password."""

from __future__ import annotations

import re
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from amiss.engines.remote.engine import guarded
from amiss.errors import AmissError, unknown

if TYPE_CHECKING:
    from amiss.engines.remote.duck import DuckEngine
    from amiss.engines.remote.sql import SqlEngine

# The password runs to the last @, so that one typed without escapes is still known for what it is.
_URL = re.compile(
    r"(?P<scheme>\w+)[\w+.-]*://(?:(?![^:@/]*:\d+/[^@]*\?)(?P<user>[^:/]*):(?P<password>.*)@)?(?P<rest>.*)", re.S
)
_SECRET_OPTION = re.compile(r"[?&][^=&]*(?:pass|pwd|token|secret|key)[^=&]*=([^&]*)", re.IGNORECASE)
_STORAGE = ("abfs", "abfss", "az", "file", "ftp", "gcs", "gs", "hf", "http", "https", "s3", "s3a")
# Seconds to wait for a server, and to notice that a quiet one is gone.
_TIMEOUTS = {"connect_timeout": 15, "keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}


@dataclass(frozen=True)
class _Address:
    """A URL taken apart. `rest` is what follows the password."""

    scheme: str
    user: str = field(repr=False)
    password: str = field(repr=False)
    rest: str = field(repr=False)

    @property
    def secrets(self) -> list[str]:
        typed = [self.password, *_SECRET_OPTION.findall(self.rest)]
        return [form for secret in typed for form in (secret, unquote(secret), quote(unquote(secret), safe=""))]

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


def connect(url: str, table: str | None) -> DuckEngine | SqlEngine:
    """Open a table of the database at this URL. If there is only one, it need not be named."""
    match = _URL.fullmatch(url)
    assert match is not None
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


def _open_duckdb(address: _Address, table: str | None) -> DuckEngine | SqlEngine:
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


def _owning(backends: Any, connection: Any) -> Any:
    """An Ibis backend that closes the connection when it is done with, or if it cannot be made."""
    try:
        backend = backends.Backend.from_connection(connection)
    except BaseException:
        connection.close()
        raise
    weakref.finalize(backend, connection.close)
    return backend


def _open_ibis(address: _Address, table: str | None) -> DuckEngine | SqlEngine:
    ibis = needed("ibis", "sql")
    schema: str | None = None
    if address.scheme == "sqlite":
        backends = needed("ibis.backends.sqlite", "sql")
        connection = needed("sqlite3", "sql").connect(f"{address.path.as_uri()}?mode=ro", uri=True)
        connection.set_progress_handler(lambda: None, 100_000)  # gives Python the chance to see Ctrl-C
        backend = _owning(backends, connection)
        tables = [(schema, name) for name in backend.list_tables()]
    elif address.scheme in ("postgres", "postgresql"):
        psycopg, backends = needed("psycopg", "sql"), needed("ibis.backends.postgres", "sql")
        timeouts = {name: value for name, value in _TIMEOUTS.items() if f"{name}=" not in address.rest}
        connection = psycopg.connect(address.url, **timeouts)
        # One read-only transaction: every query sees the same rows, whoever writes meanwhile.
        connection.read_only, connection.isolation_level = True, psycopg.IsolationLevel.REPEATABLE_READ
        backend = _owning(backends, connection)
        schema, tables = (
            connection.execute("SELECT current_schema()").fetchone()[0],
            connection.execute(_LISTING).fetchall(),
        )
    else:
        if not entry_points(group="ibis.backends", name=address.scheme):
            raise unknown("kind of database", address.scheme, ["duckdb", "postgresql", "sqlite"])
        backend = ibis.connect(address.url)
        tables = [(schema, name) for name in backend.list_tables()]
    from amiss.engines.remote.sql import SqlEngine

    name, (schema, inner) = _chosen(table, tables, schema)
    database = None if schema is None else (backend.current_catalog, schema)
    return SqlEngine(backend.table(inner, database=database), name, address.secrets)


_LISTING = """
    SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2
"""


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
