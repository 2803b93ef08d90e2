import pytest

from amiss import files
from amiss.files import reader as loading
from amiss.files import stream
from amiss.table import Reading


@pytest.fixture
def load(tmp_path):
    """Save text or bytes, and load the file."""

    def load(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files.load(path, Reading(**options), stored=True)

    return load


@pytest.fixture
def streamed(monkeypatch):
    """Make every file count as too large to hold, and come in many blocks."""
    monkeypatch.setattr(loading, "MOST_BYTES_HELD", 0)
    monkeypatch.setattr(stream, "BLOCK", 2**16)
