"""SQLite, in which any column can hold anything."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import ibis.backends.sqlite
import ibis.expr.datatypes as dt
import polars as pl

from amiss.engines.remote.databases.database import NO_LIMIT, Database, FetchedRows, Greatest, batches, table_of
from amiss.engines.remote.databases.fragment import fragment
from amiss.engines.remote.engine import MICROSECONDS, SPACES, Carrier, Conversion

# What a cell holds, from the narrowest to the widest. A long integer is one that a float would round.
_NULL, _BIT, _INTEGER, _LONG, _REAL, _TEXT, _BYTES = range(7)
_NUMBER = f"""CASE typeof({{0}}) WHEN 'integer' THEN
    CASE WHEN {{0}} IN (0, 1) THEN {_BIT} WHEN CAST({{0}} AS REAL) = {{0}} THEN {_INTEGER} ELSE {_LONG} END END"""
_OTHER = f"CASE typeof({{0}}) WHEN 'real' THEN {_REAL} WHEN 'blob' THEN {_BYTES} WHEN 'text' THEN {_TEXT} %s END"
_NOT_UTF8 = "+ (CASE WHEN {0} GLOB '*[^ -~]*' THEN amiss_is_not_utf8(CAST({0} AS BLOB)) ELSE 0 END)"
# A cast would round floats to 15 digits.
_SPELLED = "CASE typeof({0}) WHEN 'real' THEN quote({0}) ELSE CAST({0} AS TEXT) END"
# The declared types, in the order in which SQLite itself looks for these words.
_DECLARED = {"BOOL": dt.boolean, "INT": dt.int64, "CHAR|CLOB|TEXT|DATE|TIME|^$": dt.string, "BLOB": dt.binary}
# The spellings that SQLite's own functions read: a day, a clock and a fraction of a second.
_ISO = re.compile(r"%Y-%m-%d(?:([ T]%H:%M:%S)(%\.f)?)?")
_steps = count()


class Sqlite(Database):
    has_nan = False
    conversions: ClassVar[Mapping[Conversion, str]] = {
        "text": "CAST({0} AS TEXT) COLLATE BINARY",
        "trimmed": f"trim({{0}}, '{SPACES}') COLLATE BINARY",
    }

    def retyped(self, frame: Any, greatest: Greatest) -> dict[str, Any]:
        """Type the columns by what they hold, since one declared as INTEGER can hold 2.5 and "?"."""
        connection = self.backend.con
        connection.create_function("amiss_is_not_utf8", 1, lambda text: text.decode(errors="ignore").encode() != text)
        other = _OTHER % (_NOT_UTF8 if connection.execute("PRAGMA encoding").fetchone()[0] == "UTF-8" else "")
        found = iter(greatest([(name, sql) for name in frame.columns for sql in (_NUMBER, other)]))
        columns = {}
        for name, integers, others in zip(frame.columns, found, found, strict=True):
            declared = frame[name].type()
            if others == _BYTES:
                sql, dtype = "CAST(CASE typeof({0}) WHEN 'real' THEN quote({0}) ELSE {0} END AS BLOB)", dt.binary
            elif others == _TEXT or (others == _REAL and integers == _LONG):
                sql, dtype = _SPELLED, dt.string
            elif others == _REAL or (not integers and declared.is_floating()):
                sql, dtype = "CAST({0} AS REAL)", dt.float64
            elif (declared.is_boolean() and integers <= _BIT) or (declared.is_string() and not integers):
                sql, dtype = "{0}", declared.copy(nullable=True)
            else:
                sql, dtype = "{0}", dt.int64
            if dtype == dt.binary and not (declared.is_binary() and not integers):
                self.notes[name] = "written as bytes, since not all of it is UTF-8 text"
            elif dtype == dt.string and (integers or not declared.is_string()):
                self.notes[name] = "written as text, since no one type holds all its values"
            columns[name] = fragment(sql, dtype, frame[name])
        return columns

    def carrier(self, dtype: Any) -> Carrier | None:
        return Carrier(pl.Boolean(), counted=True) if dtype.is_boolean() else super().carrier(dtype)

    def named(self, table: Any) -> Any:
        """The parser takes few nested queries, but any number of named ones."""
        return table.alias(f"amiss_step_{next(_steps)}")

    def settled(self, table: Any) -> Any:
        return self.named(table.limit(NO_LIMIT))

    def read_moments(self, text: Any, pattern: str) -> tuple[Any, Any, Any] | None:
        """A regular expression would call Python for every cell."""
        if not (iso := _ISO.fullmatch(pattern)):
            return None
        clock, fraction = iso.groups()
        head = "substr({0}, 1, 19)" if fraction else "{0}"
        # Only a real moment, spelled to the letter, is the same when written back.
        test = f"{head} = strftime('%Y-%m-%d{clock or ''}', julianday({head})) AND {{0}} >= '1'"
        value = f"strftime('%s', {head}) " + (f"* {MICROSECONDS['second']}" if clock else "/ 86400")
        if fraction:
            digits = "rtrim(substr({0}, 20), '0123456789') = '.' AND length({0}) BETWEEN 21 AND 29"
            test += f" AND (length({{0}}) = 19 OR {digits})"
            value += " + CAST(substr({0} || '000000', 21, 6) AS INTEGER)"
        return (
            fragment(f"coalesce({test}, 0)", dt.boolean, text),
            fragment(value, dt.int64, text),
            fragment("CAST(substr({0}, 6, 2) || substr({0}, 9, 2) AS INTEGER)", dt.int64, text),
        )

    def rows(self, table: Any, size: int) -> Iterator[FetchedRows]:
        return batches(self.backend.con.cursor(), self.backend.compile(table), size)


def connect(path: Path) -> Any:
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    connection.set_progress_handler(lambda: None, 100_000)  # gives Python the chance to see Ctrl-C
    return connection


def backend_on(connection: Any) -> Any:
    return ibis.backends.sqlite.Backend.from_connection(connection)


def tables(backend: Any) -> tuple[str | None, list[tuple[Any, str]]]:
    listing = "SELECT NULL, name FROM pragma_table_list WHERE type != 'shadow' AND name NOT GLOB 'sqlite_*' ORDER BY 2"
    return None, backend.con.execute(listing).fetchall()


def table(backend: Any, schema: str | None, name: str) -> Any:
    """With its generated columns, which Ibis leaves out. Those hidden by 1 are a virtual table's own workings."""
    columns = backend.con.execute("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden != 1", [name])
    found = table_of(backend, schema, name, {column: _declared(written) for column, written in columns})
    # A column may name a collation that only the program that wrote it has.
    exact = {each: fragment("{0} COLLATE BINARY", dtype, found[each]) for each, dtype in found.schema().items()}
    return found.select(exact)


def _declared(written: str) -> Any:
    return next((dtype for words, dtype in _DECLARED.items() if re.search(words, written.upper())), dt.float64)
