"""From a path to a typed table."""

from __future__ import annotations

import codecs
import glob
import os
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Unpack

import polars as pl

from amiss.errors import AmissError, AmissWarning, check_columns
from amiss.files.csv.reader import Edited, Use, load_many, load_one
from amiss.files.stream import Stream, naming
from amiss.table import LAYOUT, Reading, ReadingOptions, Table, word_column
from amiss.threads import check_not_forked
from amiss.wording import counted, listed, spell

MOST_BYTES_HELD = 256 * 2**20  # of text; its cells take several times that in memory

# A file is known by its first bytes, since its name often lies.
_KINDS = {
    "Parquet": rb"PAR1[\0-\x1f]",
    "Arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]@\(#\)",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "JSON": rb'(?:\xef\xbb\xbf|\xff\xfe)?[\s\0]*(?:\[[\s\0]*(?:\{|\][\s\0]*$)|\{[\s\0]*["}])',
    "a web page or XML": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table)",
    "a SAS CPORT archive, which only SAS can open": rb"\*\*COMPRESSED\*\* ",
    "a PDF file": rb"%PDF-",
    "an SQLite database, which takes a sqlite:/// URL and --table": rb"SQLite format 3\0",
    "a DuckDB database, which takes a duckdb:/// URL and --table": rb"[\0-\xff]{8}DUCK[\0-\xff]{2}\0\0",
}
_URL = r"(?i)\s*(?:jdbc:|[a-z]\w[\w+.-]*://|(?:postgres(?:ql)?|mysql|mariadb|sqlite|duckdb)(?:\+\w+)?(?::/|//))"
_ENDINGS = re.compile(r"\.(?:parquet|pq|arrow|ipc|feather|csv|tsv|jsonl?|ndjson)(?:\.gz)?$", re.IGNORECASE)


def load(
    path: str | os.PathLike[str], reading: Reading | None = None, *, stored: bool = False, edited: Edited | None = None
) -> Table:
    """Read a file, a folder, a glob or "-" for standard input. The frame is lazy if it is too large to hold.

    The cells as they were `stored` take memory, and are kept only for a table that is to be written again.
    A delimited file that is to be rewritten may come with only the columns that are `edited`.
    """
    check_not_forked()
    table = _load(os.fspath(path), _checked(reading or Reading()), Use(stored, edited))
    return table if stored else replace(table, stored=None, cells=None, rewrite=None)


def is_url(data: object) -> bool:
    """Whether this is the address of a database, even a mistyped one, which may hold a password.

    >>> is_url("postgresql://me@db/sales"), is_url("C://sales.csv")
    (True, False)
    """
    return isinstance(data, str) and re.match(_URL, data) is not None


def _load(given: str, reading: Reading, use: Use) -> Table:
    if is_url(given):
        raise AmissError("that is a URL, not a file; amiss.audit takes a database's, and Ibis can read its tables")
    if given == "-":
        with naming("standard input"):
            return replace(_load_streams([_standard_input(sys.stdin.buffer)], reading, use), name="standard input")
    place = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's raises for an unknown user)
    with naming(given or "''"):
        if given and place.exists() and not place.is_dir():
            return replace(_load_streams([Stream(place)], reading, use), name=place.name)
        if not (given and (paths := _members(place))):
            empty = place.name and place.is_dir()
            raise AmissError("the folder holds no Parquet, Arrow, CSV or JSON file" if empty else "no such file")
        table = _load_streams(list(map(Stream, paths)), reading, use, keyed=True)
    notes = [f"read {len(paths):,} files as one table, in the order of their names"] * (len(paths) > 1)
    return replace(table, name=place.name or given, notes=(*notes, *table.notes))


def read(path: str | os.PathLike[str], **options: Unpack[ReadingOptions]) -> pl.DataFrame:
    """Read a file as a typed Polars DataFrame.

    Words among numbers or dates ("?", "<0.01") become null, with a warning that names them. Whatever could
    be read in two ways gives a warning too, as do totals and footnotes that were set aside.

    Parameters
    ----------
    path
        CSV or TSV (also gzipped), Excel, OpenDocument, Parquet, Arrow, JSON, SPSS, Stata or SAS; a folder
        or glob; or "-".
    **options
        `sheet`, `encoding`, `separator`, `decimal`, `header_row` (from 1; 0 for none), `day_first` and
        `formats`. Each is worked out unless it is given.
    """
    if not isinstance(path, str | os.PathLike):
        raise AmissError(f"expected the path of a file, not {type(path).__name__}")
    table = load(path, Reading.of(options))
    check_columns(options.get("formats", ()), table.columns)
    frame = table.frame.collect() if isinstance(table.frame, pl.LazyFrame) else table.frame
    for message in filter(None, [*table.dropped, *table.unsettled, _nulled_words(frame, table.columns)]):
        warnings.warn(f"{table.name}: {message}", AmissWarning, stacklevel=2)
    return pl.DataFrame([frame.get_column(name) for name in table.columns])


def _nulled_words(frame: pl.DataFrame, columns: Sequence[str]) -> str:
    present = set(frame.columns)
    worded = [name for name in columns if word_column(name) in present and frame[word_column(name)].count()]

    def describe(name: str) -> str:
        words = frame[word_column(name)].drop_nulls()
        shown = [spell(word) for word in words.unique(maintain_order=True)]
        return f"{listed(shown, most=3)} in {name!r} ({counted(len(words), 'cell')})"

    more = f"; and others in {counted(len(worded) - 8, 'more column')}" * (len(worded) > 8)
    return f"words became null: {'; '.join(map(describe, worded[:8]))}{more}" if worded else ""


@lru_cache(maxsize=1)
def _standard_input(pipe: IO[bytes]) -> Stream:
    """A pipe can be read only once, and a command may load its table twice."""
    return Stream(pipe)


def _checked(reading: Reading) -> Reading:
    if reading.decimal not in (None, ".", ","):
        raise AmissError(f"--decimal takes . or , and not {reading.decimal!r}")
    if reading.header_row is not None and not (isinstance(reading.header_row, int) and reading.header_row >= 0):
        raise AmissError(f"--header-row counts from 1, with 0 for no header; {reading.header_row!r} is neither")
    try:
        if reading.encoding is not None:
            "".encode(codecs.lookup(reading.encoding).name)
    except LookupError:
        raise AmissError(f"no encoding {reading.encoding!r}; the usual ones are utf-8, cp1252 and utf-16") from None
    # How an earlier file happened to be laid out says nothing of this one.
    forgotten: dict[str, Any] = dict.fromkeys(reading.guessed & set(LAYOUT))
    return replace(reading, **forgotten)


def _kind(stream: Stream) -> str:
    by_name = "JSON" if stream.path.suffix.lower() in (".json", ".jsonl", ".ndjson") and stream.start else "delimited"
    return next((kind for kind, start in _KINDS.items() if re.match(start, stream.start)), by_name)


def _load_streams(streams: Sequence[Stream], reading: Reading, use: Use, *, keyed: bool = False) -> Table:
    """Read files of one kind as one table. `keyed` is as for `load_columnar`."""
    kinds = {_kind(stream): stream.path.name for stream in streams}
    if len(kinds) > 1:
        raise AmissError(f"it holds files of different kinds, such as {listed(list(kinds.values()))}; a glob picks one")
    (first, *others), lazy = streams, sum(stream.size for stream in streams) > MOST_BYTES_HELD
    match kind := next(iter(kinds)):
        case "delimited":
            return load_many(streams, reading, use, lazy=lazy) if others else load_one(first, reading, use, lazy=lazy)
        case "Parquet" | "Arrow":
            from amiss.files.columnar import load_columnar

            return load_columnar(kind, streams, reading, keyed=keyed)
        case "JSON":
            from amiss.files.json_records import load_json

            return load_json(streams, reading, lazy=lazy)
        case _ if others:
            raise AmissError("only Parquet, Arrow, CSV and JSON files can be read together")
        case "workbook":
            from amiss.files.workbook import load_workbook

            return load_workbook(first.whole(), reading)
        case "SPSS" | "Stata" | "SAS" | "SAS transport":
            from amiss.files.labelled import load_labelled

            return load_labelled(kind, first, reading)
    raise AmissError(f"it is not a table but {kind}")


def _members(place: Path) -> list[Path]:
    """The files of a folder or glob, less the hidden and bookkeeping files that writers leave among them."""
    if not place.is_dir():
        found = map(Path, glob.glob(str(place), recursive=True))  # noqa: PTH207 (the pattern may be absolute)
        return sorted(path for path in found if path.is_file() and not path.name.startswith("_"))
    visible = (path for path in place.rglob("*") if not any(part[0] in "._" for part in path.relative_to(place).parts))
    return sorted(path for path in visible if _ENDINGS.search(path.name) and path.is_file())
