"""What a piece of text says about a value being missing. Whether it stands in for one depends on its company."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Literal, TypeAlias, cast

import polars as pl

from amiss.knowledge.lists import rows, unaccented

Sense: TypeAlias = Literal[
    "null", "mark", "unknown", "declined", "inapplicable", "abbreviation", "none", "vague", "phrase", "limit", "code"
]

# These are told by their shape. Python and Polars both read the patterns.
_SHAPES: dict[Sense, str] = {
    "null": r"NA|N[aA]N|-?nan|<NA>|NaT|\\N|NA_[a-z]+_|[(\[<]?(?i:null)[)\]>]?"
    r"|#[A-ZÀ-Ü/0_ ¡¿]{3,}[!?]|#N/[ADBV]|#NV|Err:\d+",
    "mark": r"""[(\["']?(?:[-?.*_\u2010-\u2015\u2212\u2026\uff1f\uff0d/:\ ]+|[xX]{3,}|#{2,})?[)\]"']?""",
    "code": r"0|-1|-[789]|-(?:77|88|9[789])|-?9{2,}[789](?:[.,][09]+)?|-99\.9+|0{3,}"
    r"|(?:0{2,4}|9{2,4})(?:[-/. ](?:0{2,4}|9{2,4})){2}(?:[ T][0:.]+)?",
    "limit": r"(?i:[<>≤≥]=?\s*(?:[-+$€£]?[\d.,]*\d(?:e-?\d+)?\s*[a-zµ/%]{0,8}|l?l?o[dq]|m?[dr]l|mdc|pql)|\d[\d.,]*\s*\+"
    r"|(?:under|over|below|above|(?:less|more|fewer|greater) than) [$€£]?\d[\d.,]*"
    r"|\d[\d.,]* (?:or|and) (?:more|over|above|older|less|fewer|under|below))",
}
_STATEMENTS: tuple[Sense, ...] = ("inapplicable", "declined", "unknown")  # in a compound, the most cautious wins
_JOINERS = frozenset("or and o ou oder of y e".split())
_APOSTROPHES, _BETWEEN_WORDS, _NUMBERING = "['`\u2019]", r"[\W_]+", r"^[0-9]{1,4} | [0-9]{1,4}$"
_LONGEST = 80
_FEW = 300  # texts that are quicker to read one by one than to filter


def _key(text: str) -> str:
    return re.sub(_BETWEEN_WORDS, " ", re.sub(_APOSTROPHES, "", unaccented(text).lower())).strip()


@cache
def _known() -> dict[str, Sense]:
    known = {
        word: cast(Sense, sense)
        for sense, line in rows("missing_words")
        if sense != "phrase"
        for word in unaccented(line).split(", ")
    }
    return {word.replace(" ", ""): sense for word, sense in known.items() if len(word) > 6} | known


@cache
def _cut_short() -> frozenset[str]:
    """Statements as they stand when their last word is cut off with a dot: "unbek.", "non rens."."""
    statements = (word for word, sense in _known().items() if sense in _STATEMENTS)
    return frozenset(word[:size] for word in statements for size in range(word.rfind(" ") + 4, len(word) - 1))


@cache
def _inside_phrases() -> list[str]:
    return [f" {word} " for sense, line in rows("missing_words") if sense == "phrase" for word in line.split(", ")]


@cache
def _shapes() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{sense}>{pattern})" for sense, pattern in _SHAPES.items()))


@lru_cache(maxsize=16384)
def sense_of(text: str) -> Sense | None:
    """The way in which a text may say that a value is missing, if any.

    >>> [sense_of(text) for text in ["NaN", "9 - Unknown", "Don't know/Refused", "nk", "Unknown make", "north"]]
    ['null', 'unknown', 'declined', 'abbreviation', 'phrase', None]
    """
    if len(text) > _LONGEST:
        return None
    if shape := _shapes().fullmatch(text.strip()):
        return cast(Sense, shape.lastgroup)
    if sense := _known().get(key := _key(text)):
        return sense
    if text.rstrip().endswith(".") and 5 <= len(key) < 20 and key in _cut_short():
        return "abbreviation"
    parts = _parts(re.sub(_NUMBERING, "", key).split())
    found = {_known()[part] for part in parts}
    if found <= {*_STATEMENTS, "abbreviation", "vague"} and (stated := [each for each in _STATEMENTS if each in found]):
        return stated[0]
    if found == {"abbreviation"} and len(parts) > 1 and min(map(len, parts)) > 1:
        return "abbreviation"
    padded = f" {key} "
    return "phrase" if key.count(" ") < 8 and any(part in padded for part in _inside_phrases()) else None


def is_outcome(text: str, company: Sequence[str]) -> bool:
    """Whether the other levels make a word one of several outcomes.

    >>> is_outcome("Refused", ["Granted", "Pending"]), is_outcome("Refused", ["Single", "Married"])
    (True, False)
    """
    beside = _outcomes().get(_key(text))
    return beside is not None and not beside.isdisjoint(map(_key, company))


@cache
def _outcomes() -> dict[str, set[str]]:
    """For each word, the levels beside which it is an outcome."""
    outcomes: dict[str, set[str]] = {}
    for words, beside in rows("outcomes"):
        for word in words.split(", "):
            outcomes.setdefault(word, set()).update(beside.split(", "))
    return outcomes


def _parts(words: list[str]) -> list[str]:
    """The known expressions that make up all of these words, or none."""
    for size in range(len(words), 0, -1):
        if (start := " ".join(words[:size])) in _known():
            rest = words[size:]
            if not rest:
                return [start]
            if others := _parts(rest[1:] if rest[0] in _JOINERS else rest):
                return [start, *others]
            break
    return []


def senses(texts: Sequence[str]) -> dict[int, Sense]:
    """The sense of each text that has one, by position.

    >>> senses(["red", "?", "blue", "sin datos"])
    {1: 'mark', 3: 'unknown'}
    """
    places = range(len(texts)) if len(texts) <= _FEW else _possible(texts)
    return {place: sense for place in places if (sense := sense_of(texts[place]))}


def _possible(texts: Sequence[str]) -> list[int]:
    """The positions of all texts that have a sense, and of few others."""
    text, key = pl.col("text"), pl.col("key")
    folded = text.str.normalize("NFKD").str.to_lowercase().str.replace_all(rf"\p{{M}}|{_APOSTROPHES}", "")
    words = key.str.replace_all(_NUMBERING, "").str.split(" ")
    known = [word.split() for word in _known()]
    return (
        pl.LazyFrame({"text": pl.Series(list(texts), dtype=pl.String)})
        .with_row_index()
        .filter(text.str.len_chars() <= _LONGEST)
        .with_columns(key=folded.str.replace_all(_BETWEEN_WORDS, " ").str.strip_chars())
        .filter(
            text.str.strip_chars().str.contains(f"^(?:{'|'.join(_SHAPES.values())})$")
            | (
                words.list.first().is_in([each[0] for each in known])
                & words.list.last().is_in([each[-1] for each in known])
            )
            | (text.str.strip_chars().str.ends_with(".") & (key.str.len_chars() < 20))
            | (" " + key + " ").str.contains_any(_inside_phrases())
        )
        .collect()["index"]
        .to_list()
    )
