"""Write files whole or not at all, and never over the input."""

from __future__ import annotations

import gzip
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, TypeAlias, cast
from urllib.parse import unquote

import polars as pl

from amiss.errors import AmissError
from amiss.files.write.text import as_text

PathLike: TypeAlias = str | os.PathLike[str]

FORMATS = {".csv": "csv", ".tsv": "csv", ".txt": "csv", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}

# A spreadsheet runs a cell that starts like this. Leading apostrophes count, so that adding one can be undone.
_FORMULA = r"^'*(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^\s*[+-][0-9.,]*[0-9][0-9.,]*([eE][+-]?[0-9]+)?\s*$"


def format_of(path: PathLike) -> str:
    """Name the format that a path's ending asks for: csv, parquet or xlsx."""
    name = Path(path).name.lower()
    form = FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if Path(name).suffix in (".sav", ".zsav", ".dta", ".sas7bdat", ".xpt"):
        raise AmissError(
            f"amiss reads SPSS, Stata and SAS files but cannot write {path}; write .parquet, .csv or .xlsx"
        )
    if form is None or (name.endswith(".gz") and form != "csv"):
        raise AmissError(f"cannot tell what to write to {path}; end its name in .csv, .tsv, .csv.gz, .parquet or .xlsx")
    return form


def guard(path: PathLike, *, force: bool = True, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse a path that is one of the `inputs` under any name, or that exists unless `force` is given."""
    with writing(path):
        target = Path(os.path.realpath(path))
        for source in (name for given in filter(None, inputs) for name in _names(given)):
            if _holds(source, target):
                raise AmissError(
                    f"{path} is {'inside ' if Path(source).is_dir() else ''}the input {source}; write elsewhere"
                )
        if target.is_dir():
            raise AmissError(f"{path} is a folder; name a file")
        if not target.parent.is_dir():
            raise AmissError(f"cannot write {path}: there is no folder {Path(path).parent}")
        if target.is_file() and not force:
            raise AmissError(f"{path} exists; pass --force to replace it")


def _names(source: PathLike) -> list[PathLike]:
    """An input's path, or the files that a URL such as sqlite:///sales.db may stand for."""
    found = re.match(r"\w[\w+]+:///([^?]*)", os.fspath(source))
    return [Path(unquote(found[1])).expanduser(), "/" + unquote(found[1])] if found else [source]


def _holds(source: PathLike, target: Path) -> bool:
    """Whether reading `source` (a file, a folder, a glob, or - for standard input) reads `target`."""
    real = Path(os.path.realpath(source))
    with suppress(OSError):
        if os.fspath(source) == "-":
            return target.is_file() and os.path.samestat(os.fstat(0), target.stat())
        if not real.exists():
            return any(found.samefile(target) for found in Path(real.anchor).glob(str(real.relative_to(real.anchor))))
        if real.is_dir():
            return target.is_relative_to(real) and (target.exists() or target.suffix in (".parquet", ".pq"))
        return real.samefile(target)
    return False


@contextmanager
def atomic(path: PathLike, *, force: bool = True) -> Iterator[IO[bytes]]:
    """Yield a binary file that appears at `path` only if the block ends well.

    Where the system allows, the file has no name until then, so that even a kill leaves nothing behind.
    """
    guard(path, force=force)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".amiss-{os.urandom(6).hex()}.part")
    with writing(path), ExitStack() as leftovers:
        leftovers.callback(_discard, draft)
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device, which must not be replaced
            with Path(path).open("wb") as file:
                yield file
            return
        with _open_draft(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if not draft.exists():
                # Passing a descriptor makes Python call linkat, the only call that follows this link.
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
        guard(path, force=force)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Say which file could not be written."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise AmissError(f"cannot write {path}: {reason}") from error


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()


def _open_draft(draft: Path) -> IO[bytes]:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):  # not every file system has unnamed files
            return os.fdopen(os.open(draft.parent, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return draft.open("x+b")


def write_text(text: str, path: PathLike) -> None:
    """Write UTF-8, whole or not at all."""
    with atomic(path) as file:
        file.write(text.encode())


def write_frame(frame: pl.DataFrame | pl.LazyFrame, path: PathLike) -> None:
    """Write a table that we composed, in the format that the path's ending names, with no live formulas."""
    lazy = defuse(frame.lazy()) if format_of(path) == "csv" else frame.lazy()
    with atomic(path) as file:
        sink(lazy, file, path)


def sink(frame: pl.LazyFrame, file: IO[bytes], path: PathLike, arrow_schema: Any = None) -> None:
    """Stream a table into an open file, in the format that the ending of `path` names."""
    from amiss.files.arrow_types import with_offsets, write_restored

    match format_of(path):
        case "parquet" if arrow_schema is not None:
            write_restored(frame, file, arrow_schema)
        case "parquet":
            frame.sink_parquet(file, compression_level=1)  # as Arrow has it; 3 takes a quarter longer
        case "xlsx":
            from amiss.files.write.excel import MOST_ROWS, cells_of, write_workbook

            write_workbook(((column.name, cells_of(column)) for column in frame.head(MOST_ROWS + 1).collect()), file)
        case _:
            frame = with_offsets(frame, arrow_schema)
            spelled = [
                as_text(pl.nth(at), dtype).alias(name)
                for at, (name, dtype) in enumerate(frame.collect_schema().items())
                if dtype.is_nested() or isinstance(dtype, pl.Duration | pl.Binary | pl.BaseExtension)
            ]
            with packed(file, path) as stream:
                frame.with_columns(spelled).sink_csv(stream, separator=separator_of(path) or ",")


def separator_of(path: PathLike) -> str | None:
    """The separator that a path's ending demands, if any."""
    return "\t" if Path(path).name.lower().removesuffix(".gz").endswith(".tsv") else None


@contextmanager
def packed(file: IO[bytes], path: PathLike) -> Iterator[IO[bytes]]:
    """Compress what is written if `path` ends in .gz."""
    zipped = Path(path).suffix.lower() == ".gz"
    with gzip.GzipFile("", "wb", 6, file, mtime=0) if zipped else nullcontext(file) as stream:
        yield cast("IO[bytes]", _Opaque(stream) if zipped else stream)


class _Opaque:
    """Hides a stream's descriptor, to which Polars would otherwise write directly."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile) -> None:
        self.write, self.flush = stream.write, stream.flush


def defuse(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Put an apostrophe before each text cell and heading that a spreadsheet would run.

    >>> defuse(pl.LazyFrame({"old": ["=1+1", "-999", "'@home", "it's"]})).collect()["old"].to_list()
    ["'=1+1", '-999', "''@home", "it's"]
    """
    schema = frame.collect_schema()
    headings = _inert(pl.Series(schema.names(), dtype=pl.String))

    def column(at: int, dtype: pl.DataType) -> pl.Expr:
        if dtype not in (pl.String, pl.Categorical, pl.Enum):
            return pl.nth(at)
        return pl.nth(at).cast(pl.String).alias("text").map_batches(_inert, pl.String, is_elementwise=True)

    return frame.select(column(at, dtype).alias(headings[at]) for at, dtype in enumerate(schema.dtypes()))


def _inert(text: pl.Series) -> pl.Series:
    live = ((text < "A") | (text > "\x7f")).arg_true()  # comparing is far quicker than matching, and rules out letters
    for pattern, is_live in ((_NUMBER, False), (_FORMULA, True)):
        live = live.filter(text[live].str.contains(pattern) == is_live) if len(live) else live
    return text.clone().scatter(live, "'" + text[live]) if len(live) else text
