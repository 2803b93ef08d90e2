"""JSON and JSON Lines. Python parses them, since Polars would make 0 of `false` and round long integers."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from amiss.errors import AmissError
from amiss.files.grid import Places
from amiss.files.layout.names import unique_names
from amiss.files.spool import Spool
from amiss.files.stream import Lines, Stream, check_width, decoded
from amiss.files.types.columns import type_frame
from amiss.files.types.losses import FLOAT_DIGITS, holds_digits
from amiss.files.types.mixed import column_of, common_types, conformed
from amiss.table import Reading, Table

DEEPEST = 32
# Every key is a cell in every row, so keys that few rows share take memory out of all proportion.
_FREE_CELLS, _CELLS_A_BYTE = 5_000_000, 4
_RECORDS_AT_ONCE = 10_000  # as Python objects they take ten times the room
_TOO_DEEP = f"it is nested past the limit of {DEEPEST} levels"


def load_json(streams: Sequence[Stream], reading: Reading, *, lazy: bool) -> Table:
    """Read JSON Lines, or JSON records that may be wrapped in an object."""
    builder, places, held, schemas, spool = _FrameBuilder(), Places(), [], [], Spool()
    blocks = chain.from_iterable(_blocks(stream, reading.encoding) for stream in streams)
    for number, (records, lines, size) in enumerate(blocks):
        schemas.append((frame := builder.frame(records, size)).schema)
        if lines:
            places.extend(pl.Series(lines))
        if lazy:
            spool.put(number, frame)
        else:
            held.append(frame)
    dtypes, mixed = common_types(schemas)
    if not dtypes:
        raise AmissError("it has no rows")
    whole = spool.scan(dtypes) if lazy else pl.concat(conformed(part.lazy(), dtypes).collect() for part in held)
    names = dict(zip(dtypes, unique_names(dtypes), strict=True))
    table = type_frame(whole.rename(names), reading)
    # JSON has no dates but text.
    dates = {name for name, format in table.reading.formats.items() if format.startswith(("date", "time"))}
    table = replace(table, untyped=frozenset(names[name] for name in mixed | builder.mixed if name in names) | dates)
    return replace(table, unit="line", places=places) if lines and len(streams) == 1 else table


def _blocks(stream: Stream, encoding: str | None) -> Iterator[tuple[list[Any], list[int], int]]:
    """Records, the lines that they are on if each has its own, and the bytes that they took."""
    blocks = iter(Lines(stream, encoding))
    start = b"".join(block for _, block in zip(range(2), blocks, strict=False))
    first, _, rest = start.lstrip().partition(b"\n")
    if not (first.startswith(b"{") and first.rstrip().endswith(b"}") and rest.lstrip().startswith(b"{")):
        text = decoded(b"".join([start, *blocks]), 1)
        if records := _records(_parsed(text, 1, _decoder(text))):
            yield records, [], len(text)
        return
    line = 1
    for block in chain([start], blocks):
        text = decoded(block, line)
        texts, decoder = text.removesuffix("\n").split("\n"), _decoder(text)
        filled = [number for number, each in enumerate(texts) if each and not each.isspace()]
        for at in range(0, len(filled), _RECORDS_AT_ONCE):
            some = filled[at : at + _RECORDS_AT_ONCE]
            records = [_parsed(texts[number], line + number, decoder) for number in some]
            yield records, [line + number for number in some], len(block) * (at == 0)
        line += len(texts)


def _float(text: str) -> float | str:
    """A number, or its text if a float would round it."""
    value = float(text)
    if (len(text) <= FLOAT_DIGITS and 1e-300 < abs(value) < 1e300) or repr(value) == text:
        return value
    digits = re.sub(r"[eE].*|\D", "", text).strip("0")
    return value if not digits or holds_digits(value, digits) else text


def _decoder(text: str) -> json.JSONDecoder:
    """Looking at each float is slow, and needless if none is long."""
    long = pl.Series([text]).str.contains(r"[0-9.]{17}|[eE][-+]?[0-9]{3}").item()
    return json.JSONDecoder(
        parse_float=_float if long else None, parse_constant=lambda word: None if word == "NaN" else float(word)
    )


def _parsed(text: str, line: int, decoder: json.JSONDecoder) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise AmissError(f"line {line + error.lineno - 1} is not valid JSON ({error.msg.lower()})") from None
    except ValueError:
        raise AmissError(f"line {line} starts JSON with a number of thousands of digits") from None
    except RecursionError:
        raise AmissError(_TOO_DEEP) from None


def _records(document: Any) -> list[Any]:
    """The rows of a whole document, in any of the layouts that programs write."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else []
    parts = list(document.values())
    if wrapped := [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]:
        return max(wrapped, key=len)
    if all(isinstance(part, list) for part in parts):
        if document.keys() - {"index"} == {"columns", "data"} and all(
            isinstance(row, list) for row in document["data"]
        ):
            return _labelled(document.get("index"), _rows(list(map(str, document["columns"])), document["data"]))
        if len(set(map(len, parts))) == 1:
            return _rows(list(document), zip(*parts, strict=True))
    if not all(isinstance(part, dict) and part and part.keys() == parts[0].keys() for part in parts):
        return [document]
    labels = list(parts[0])
    across = [[part[label] for part in parts] for label in labels]

    def unlike_columns(names: Iterable[str], columns: Iterable[Iterable[Any]]) -> tuple[bool, int]:
        kinds = ({isinstance(cell, str) for cell in column if cell is not None} for column in columns)
        return all(map(str.isdecimal, names)), sum(len(each) > 1 for each in kinds)

    if unlike_columns(document, map(dict.values, parts)) > unlike_columns(labels, across):
        return _labelled(list(document), parts)
    return _labelled(labels, _rows(list(document), across))


def _rows(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    try:
        return [dict(zip(unique, row, strict=True)) for unique in [unique_names(names)] for row in rows]
    except ValueError:
        raise AmissError("its rows differ in length") from None


def _labelled(labels: Sequence[Any] | None, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep the labels of rows as a column, unless they only count them."""
    if not rows or not labels or list(map(str, labels)) == list(map(str, range(len(rows)))):
        return rows
    name = unique_names([*rows[0], "index"])[-1]
    return [{name: label, **row} for label, row in zip(labels, rows, strict=False)]


class _FrameBuilder:
    """Makes columns of records, within the limits. `mixed` names those whose cells are of several types."""

    def __init__(self) -> None:
        self.mixed: set[str] = set()
        self._names: set[str] = set()
        self._rows, self._cells, self._room = 0, 0, _FREE_CELLS

    def frame(self, records: list[Any], size: int) -> pl.DataFrame:
        if set(map(type, records)) != {dict}:
            raise AmissError("its rows are not all JSON objects")
        self._rows, self._room = self._rows + len(records), self._room + _CELLS_A_BYTE * size
        columns: dict[str, list[Any]] = {}
        for name, cells in self._flattened(records, "", 1):
            if columns.setdefault(name, cells) is not cells:
                raise AmissError(f"both a key and a nested one give the column {name!r}")
        self._names |= columns.keys()
        self._check(len(self._names), self._rows * len(self._names))
        try:
            return pl.DataFrame({name: self._series(name, cells, 1) for name, cells in columns.items()})
        except UnicodeEncodeError as error:
            raise AmissError(f"the text {error.object[:40]!a} holds half of a character") from None

    def _check(self, keys: int, cells: int) -> None:
        check_width(keys)
        if cells > self._room:
            raise AmissError(
                f"its records share so few keys that they make over {self._room:,} cells, "
                f"and the limit is {_FREE_CELLS:,} and {_CELLS_A_BYTE} for each byte"
            )

    def _fields(self, records: Sequence[Any], depth: int) -> dict[str, list[Any]]:
        if depth > DEEPEST:
            raise AmissError(_TOO_DEEP)
        keys = dict.fromkeys(chain.from_iterable(filter(None, records)))
        self._cells += len(keys) * len(records)
        self._check(len(keys), self._cells)
        return {key: [record.get(key) if record else None for record in records] for key in keys}

    def _flattened(self, records: Sequence[Any], prefix: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
        for key, cells in self._fields(records, depth).items():
            if dict not in (types := set(map(type, cells))):
                yield prefix + key, cells
                continue
            if types - {dict, type(None)}:
                yield prefix + key, [None if type(cell) is dict else cell for cell in cells]
            inner = [cell if type(cell) is dict else None for cell in cells]
            yield from self._flattened(inner, f"{prefix}{key}.", depth + 1)

    def _series(self, name: str, cells: list[Any], depth: int) -> pl.Series:
        if depth > DEEPEST:
            raise AmissError(_TOO_DEEP)
        types = set(map(type, cells)) - {type(None)}
        if not types:
            return pl.Series(cells, dtype=pl.Null)
        if types == {list} and (lists := self._lists(name, cells, depth)) is not None:
            return lists
        if types == {dict} and (fields := self._fields(cells, depth)):
            records = pl.DataFrame({key: self._series(name, inner, depth + 1) for key, inner in fields.items()})
            return _blank_as(records.to_struct(), cells)
        if types & {list, dict} or (len(types) > 1 and bool in types):
            cells = [
                cell if cell is None or type(cell) is str else json.dumps(cell, ensure_ascii=False) for cell in cells
            ]
        column = column_of(cells)
        if column.dtype == pl.String and types != {str}:
            self.mixed.add(name)
        if column.dtype == pl.Int128:  # which only Polars could read from Parquet
            return column.cast(pl.Decimal(38, 0) if column.abs().lt(10**38).all() else pl.String)
        return column

    def _lists(self, name: str, cells: list[Any], depth: int) -> pl.Series | None:
        """None if the items have no type in common, and so can only be kept as JSON."""
        self.mixed.discard(name)
        items = self._series(name, list(chain.from_iterable(filter(None, cells))), depth + 1)
        if name in self.mixed:
            return None
        lengths = np.array([len(cell or ()) for cell in cells])
        grouped = pl.DataFrame({"row": np.repeat(np.arange(len(cells)), lengths), "items": items})
        lists = grouped.group_by("row", maintain_order=True).agg("items")["items"]
        lists = lists.extend(pl.Series([[]], dtype=lists.dtype))
        return _blank_as(lists.gather(np.where(lengths, np.cumsum(lengths > 0) - 1, len(lists) - 1)), cells)


def _blank_as(column: pl.Series, cells: Sequence[Any]) -> pl.Series:
    rows = [None if cell is None else row for row, cell in enumerate(cells)]
    return column.gather(pl.Series(rows, dtype=pl.UInt32))
