"""A MySQL or MariaDB URL, opened with PyMySQL. Ibis's own backend needs a driver that has to be compiled."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any, NoReturn
from urllib.parse import parse_qsl, unquote, urlsplit

import ibis.backends.sql.compilers as compilers
import ibis.expr.datatypes as dt
import pymysql
from ibis.backends.sql import SQLBackend

from amiss.engines.remote.databases.database import table_of
from amiss.engines.remote.databases.fragment import fragment
from amiss.errors import AmissError, unknown

_YES = ("1", "true", "yes")
_OPTIONS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys("user password unix_socket read_default_file ssl_ca ssl_cert ssl_key".split(), str),
    **dict.fromkeys(["ssl_disabled", "ssl_verify_cert", "ssl_verify_identity"], lambda text: text.lower() in _YES),
    "connect_timeout": int,
}
_SETTINGS = (
    "SET NAMES utf8mb4",
    # A server's own modes may give quotes and backslashes another meaning, and long texts are sorted by their start.
    "SET time_zone = '+00:00', sql_mode = '', max_sort_length = 8192, sql_select_limit = 18446744073709551615",
    # One read-only transaction: every query sees the same rows, whoever writes meanwhile.
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT",
)
_TABLES = """
    SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema = DATABASE()
    OR table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
    ORDER BY table_schema <> DATABASE(), 1, 2
"""
_COLUMNS = """
    SELECT column_name, data_type, column_type LIKE '%%unsigned%%', numeric_precision, numeric_scale
    FROM information_schema.columns WHERE table_schema = %(schema)s AND table_name = %(name)s
    AND CAST(table_name AS BINARY) = CAST(%(name)s AS BINARY) ORDER BY ordinal_position
"""
_BITS = {"tinyint": 8, "smallint": 16, "year": 16, "mediumint": 32, "int": 32, "bigint": 64}
_SHAPES = "geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection"
_TYPES = {
    "float": dt.float32,
    "double": dt.float64,
    "date": dt.date,
    "datetime": dt.timestamp,
    "timestamp": dt.Timestamp("UTC"),
    "time": dt.time,
    "bit": dt.uint64,
    **dict.fromkeys("char varchar tinytext text mediumtext longtext enum set".split(), dt.string),
    **dict.fromkeys(f"binary varbinary tinyblob blob mediumblob longblob vector {_SHAPES}".split(), dt.binary),
}


class PyMySqlBackend(SQLBackend):  # type: ignore[misc]
    """As much of a backend as reading takes."""

    name = "mysql"
    compiler = compilers.mysql.compiler

    def __init__(self, connection: Any) -> None:
        super().__init__(id(connection))  # backends with equal arguments count as one
        self.con = connection

    @property
    def version(self) -> str:
        return str(self.con.get_server_info())

    @contextmanager
    def _safe_raw_sql(self, query: str, parameters: object = None) -> Iterator[Any]:
        with closing(self.con.cursor()) as cursor:
            cursor.execute(query, parameters)
            yield cursor

    def fetch_all(self, query: str, parameters: object = None) -> list[Any]:
        with self._safe_raw_sql(query, parameters) as cursor:
            return list(cursor)

    def _cursor_batches(self, table: Any, **options: Any) -> Iterator[list[Any]]:
        """Truth values arrive as integers, and times as durations."""
        dtypes = table.as_table().schema().types
        for rows in super()._cursor_batches(table, **options):
            yield [tuple(map(_as_declared, row, dtypes)) for row in rows]

    def interrupt(self) -> None:
        """Stop the running query, which the server would otherwise finish for nobody."""
        with suppress(pymysql.Error, OSError), self.con.another() as other, other.cursor() as cursor:
            cursor.execute(f"KILL QUERY {self.con.thread_id()}")

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise AmissError("a URL gives one table, read-only; for more, connect with Ibis and pass its table")

    create_table = list_tables = _get_schema_using_query = _register_in_memory_table = _refuse


def connect(url: str) -> Any:
    parts = urlsplit(url)
    options: dict[str, Any] = {"connect_timeout": 15}
    options |= {"password": os.environ["MYSQL_PWD"]} if "MYSQL_PWD" in os.environ else {}
    given = {"user": parts.username, "password": parts.password, "host": parts.hostname, "database": parts.path[1:]}
    options |= {name: unquote(value) for name, value in given.items() if value}
    for name, value in parse_qsl(parts.query):
        if name not in _OPTIONS:
            raise unknown("option of a MySQL URL", name, _OPTIONS)
        options[name] = _OPTIONS[name](value)
    if "password" in options:  # PyMySQL would send it as Latin-1
        options["password"] = options["password"].encode()
    # What is no MySQL server may accept the connection and say nothing. A query, though, may take any time.
    opened = partial(pymysql.connect, port=parts.port or 0, read_timeout=options["connect_timeout"], **options)
    connection = opened()
    connection._read_timeout, connection.another = None, opened
    return connection


def backend_on(connection: Any) -> Any:
    backend = PyMySqlBackend(connection)
    for setting in _SETTINGS:
        backend.fetch_all(setting)
    return backend


def tables(backend: Any) -> tuple[str | None, list[tuple[Any, str]]]:
    return backend.fetch_all("SELECT DATABASE()")[0][0], backend.fetch_all(_TABLES)


def table(backend: Any, schema: str | None, name: str) -> Any:
    columns = backend.fetch_all(_COLUMNS, {"schema": schema, "name": name})
    found = table_of(backend, schema, name, {column: _declared(*written) for column, *written in columns})
    # The driver would give bits as bytes.
    bits = {column: fragment("{0} + 0", dt.uint64, found[column]) for column, kind, *_ in columns if kind == "bit"}
    return found.mutate(bits) if bits else found


def _declared(kind: str, unsigned: bool, precision: int, scale: int) -> Any:
    if kind in _BITS:
        return dt.dtype(f"{'u' * unsigned}int{_BITS[kind]}")
    return dt.Decimal(precision, scale) if kind == "decimal" else _TYPES.get(kind, dt.unknown)


def _as_declared(value: Any, dtype: Any) -> Any:
    if value is None or not (dtype.is_boolean() or dtype.is_time()):
        return value
    return bool(value) if dtype.is_boolean() else (datetime.min + value).time()
