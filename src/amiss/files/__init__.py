"""Bytes to a typed table, and back."""

from amiss.files.cells import nameless
from amiss.files.columns import apply_formats, type_frame
from amiss.files.formats import spell
from amiss.files.header import unique_names
from amiss.files.loading import load, read

__all__ = ["apply_formats", "load", "nameless", "read", "spell", "type_frame", "unique_names"]
