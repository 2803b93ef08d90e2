"""Reading the data files, and the spelling in which their words are compared."""

from __future__ import annotations

import unicodedata
from functools import cache
from pathlib import Path


def rows(file: str) -> list[list[str]]:
    """The fields of each line of a data file, comments left out."""
    text = (Path(__file__).parent / "data" / f"{file}.txt").read_text("utf-8")
    return [line.split(" | ") for line in text.splitlines() if line and line[0] != "#"]


@cache
def words(heading: str) -> frozenset[str]:
    """One of the lists in name_words.txt."""
    return frozenset(" ".join(_lists()[heading]).split())


@cache
def _lists() -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for heading, line in rows("name_words"):
        lists.setdefault(heading, []).append(line)
    return lists


def unaccented(text: str) -> str:
    """Text without accents or other marks on its letters.

    >>> unaccented("Größe (m²)")
    'Große (m2)'
    """
    if text.isascii():
        return text
    return "".join(char for char in unicodedata.normalize("NFKD", text) if unicodedata.category(char)[0] != "M")
