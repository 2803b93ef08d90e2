"""Bytes to a typed table, and back."""

from amiss.files.layout.names import unique_names
from amiss.files.reader import is_url, load, read
from amiss.files.types.cell_shapes import nameless
from amiss.files.types.columns import type_frame
from amiss.files.types.formats import spell

__all__ = ["is_url", "load", "nameless", "read", "spell", "type_frame", "unique_names"]
