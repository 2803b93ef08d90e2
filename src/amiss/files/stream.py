"""A file's bytes: unpacked, turned into UTF-8 in blocks of whole lines, and held to the limits on size."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, cast

from amiss.errors import AmissError, inside

MOST_COLUMNS = 20_000
LARGEST_CELL = 16 * 2**20
BLOCK = 15 * 2**20  # long blocks parse faster, and one this long cannot hold a cell past the limit
_LONGEST_LINE = 4 * LARGEST_CELL
_FIRST_BLOCK = 2**18
_GZIP = b"\x1f\x8b"
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which file an error is about, and make bad input of whatever the system refuses."""
    with inside(f"cannot read {name}"):
        try:
            yield
        except OSError as error:
            raise AmissError((error.strerror or str(error)).lower()) from None


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise AmissError(f"it has {columns:,} columns, and the limit is {MOST_COLUMNS:,}")


def check_unpacking(packed: int, unpacked: int) -> None:
    """Refuse what unpacks to both 200 times its size and over 1 GB."""
    if _is_bomb(packed, unpacked):
        raise AmissError("it unpacks to over 1 GB and 200 times its size, which is past the limit; unpack it first")


def _is_bomb(packed: int, unpacked: float) -> bool:
    return unpacked > max(10**9, 200 * packed)


class Stream:
    """Bytes that can be read many times. Standard input and pipes are copied to a temporary file.

    Attributes
    ----------
    start
        The first bytes, unpacked.
    size
        How many bytes there are, estimated for a gzip file.
    """

    def __init__(self, source: Path | IO[bytes]) -> None:
        self.path = source if isinstance(source, Path) and source.is_file() else self._copy(source)
        self._stored = self.path.stat().st_size
        with self.path.open("rb") as file:
            self.packed = file.read(2) == _GZIP
        with self.open() as file:
            self.start = file.read(_FIRST_BLOCK)
        self.size = self._unpacked_size() if self.packed else self._stored

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.packed else self.path.open("rb") as file:
                yield cast("IO[bytes]", file)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise AmissError(f"the gzip file is cut short or corrupt ({error})") from None

    def whole(self) -> bytes:
        return b"".join(self.chunks())

    def chunks(self, block: int | None = None) -> Iterator[bytes]:
        """The bytes in pieces. A piece ends after a line feed, if there is one soon."""
        with self.open() as file:
            size, done = _FIRST_BLOCK, 0
            block = block or (BLOCK if self._stored < 2**29 else BLOCK // 2)  # in a long stream, memory counts for more
            while chunk := self._piece(file, size):
                size, done = block, done + len(chunk)
                check_unpacking(self._stored, done)
                yield chunk

    def _piece(self, file: IO[bytes], size: int) -> bytes:
        if self.packed:
            return file.read(size) + file.readline(_FIRST_BLOCK)
        start = file.tell()  # look ahead for the line's end, since joining two reads would copy them
        file.seek(start + size)
        size += len(file.readline(_FIRST_BLOCK))
        file.seek(start)
        return file.read(size)

    def _unpacked_size(self) -> int:
        size = len(self.start) * self._stored // len(zlib.compress(self.start))
        with self.path.open("rb") as raw:
            raw.seek(-4, io.SEEK_END)
            declared = int.from_bytes(raw.read(), "little")  # modulo 4 GB, and only of the last member
        if _is_bomb(self._stored, size):
            check_unpacking(self._stored, declared)
            return sum(map(len, self.chunks()))
        return size if len(self.start) == _FIRST_BLOCK else len(self.start)

    def _copy(self, source: Path | IO[bytes]) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="amiss-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with (
            source.open("rb") if isinstance(source, Path) else nullcontext(source) as pipe,
            (folder / "input").open("wb") as copy,
        ):
            shutil.copyfileobj(pipe, copy)
        return folder / "input"


class Lines:
    """A stream's text, as UTF-8 with line feeds. What is UTF-8 already is left for the parser to check.

    Attributes
    ----------
    encoding
        As given, or as found in the first piece that is not plain ASCII. None while all has been.
    mark, carriage_returns
        Whether the text began with a byte-order mark, and whether its lines end as on old Macs.
    """

    def __init__(self, stream: Stream, encoding: str | None) -> None:
        self._stream = stream
        self.encoding = encoding
        self.mark = False
        self.carriage_returns = False

    def __iter__(self) -> Iterator[bytes]:
        return self.blocks()

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """Blocks of whole lines; only the last may lack its line feed."""
        rest = b""
        for index, chunk in enumerate(self._decoded(size)):
            if index == 0:
                self.mark = chunk.startswith(codecs.BOM_UTF8)
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
                self.carriage_returns = b"\r" in chunk and len(re.findall(rb"\r[^\r\n]", chunk)) > chunk.count(b"\n")
            chunk = rest + chunk
            if self.carriage_returns:
                chunk = re.sub(rb"\r\n|\r(?!\Z)", b"\n", chunk)
            end = chunk.rfind(b"\n") + 1
            if len(rest := chunk[end:]) > _LONGEST_LINE:
                raise AmissError(f"a line is over {_LONGEST_LINE >> 20} MB long; the limit is 16 MB for a cell")
            if end:
                yield chunk[:end]
        if rest:
            yield rest

    def _decoded(self, size: int | None) -> Iterator[bytes]:
        decoder = None
        for index, chunk in enumerate(self._stream.chunks(size)):
            if self.encoding is None and (not chunk.isascii() or (index == 0 and b"\0" in chunk)):
                self.encoding = _detect(chunk)
            if self.encoding is not None and codecs.lookup(self.encoding).name != "utf-8":
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                try:
                    chunk = decoder.decode(chunk).encode()
                except UnicodeError as error:
                    before = sum(each.count(b"\n") for each in islice(self._stream.chunks(size), index))
                    line = before + chunk.count(b"\n", 0, getattr(error, "start", 0)) + 1
                    raise _undecodable(line, self.encoding) from None
            yield chunk
        if decoder and decoder.getstate()[0]:
            raise AmissError(f"the file is cut short in the middle of a {self.encoding} character")


def decoded(text: bytes, first_line: int) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError as error:
        raise _undecodable(first_line + text.count(b"\n", 0, error.start), "utf-8") from None


def _undecodable(line: int, encoding: str) -> AmissError:
    return AmissError(f"line {line} is not {encoding} text; name the right encoding with --encoding")


def _detect(chunk: bytes) -> str:
    import chardet

    found = chardet.detect(chunk, include_encodings=_ENCODINGS, max_bytes=len(chunk))["encoding"]
    if found is None:
        raise AmissError("it is neither text nor a kind of table that amiss reads")
    # Name the codec that leaves the byte-order mark in, so that the file can be written back as it was.
    name = codecs.lookup(found).name.removesuffix("-sig")
    return name + ("-be" if chunk.startswith(codecs.BOM_UTF16_BE) else "-le") * (name == "utf-16")
