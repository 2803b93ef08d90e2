"""The words of a column's name."""

from __future__ import annotations

import re
from bisect import bisect
from functools import cache, lru_cache

from amiss.knowledge.catalogue import entries, index, unit_words
from amiss.knowledge.lists import unaccented, words

_PIECE = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]+")
_SPELLED = str.maketrans({"%": " pct ", "#": " number ", "/": " per ", "$": " usd ", "€": " eur ", "ß": "ss", "'": ""})
# "respid", but not "acid", "paid", "thyroid" or "valid".
_GLUED_ID = re.compile(r"[a-z]{2,}(?<!ac)(?<!val)(?<!sol)(?<!lip)(?<!rap)(?<!hum)(?<![aoukb])(?<!gr)(?<!br)(?<!cov)id")
_LOGGED = re.compile(r"log|l(?![aeiouy])")
_LONGEST = 200  # characters of a name or label that are read


@cache
def _vocabulary() -> frozenset[str]:
    named = " ".join(names for _, names, _ in entries()).replace("_", " ").split()
    return frozenset(named).union(unit_words(), *map(words, ("label", "numbered", "optional", "summed", "plain")))


@lru_cache(maxsize=8192)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a name in order, in lower case. Digits are dropped, unless they belong to a known word.

    >>> name_words("homeZIP_code2"), name_words("yrbuilt"), name_words("HbA1c (%)")
    (('home', 'zip', 'code'), ('yr', 'built'), ('hba1c', 'pct'))
    """
    pieces = [piece.lower() for piece in _PIECE.findall(unaccented(name[:_LONGEST]).translate(_SPELLED))]
    found: list[str] = []
    while pieces:
        # Case and digits cut up words such as pH and PM2.5.
        size = next((size for size in (4, 3, 2) if _is_one_word(pieces[:size])), 1)
        word, pieces = "".join(pieces[:size]), pieces[size:]
        if not word.isdigit():
            found += _unglued(word)
    return tuple(found)


def _is_one_word(pieces: list[str]) -> bool:
    return "".join(pieces) in _vocabulary() and min(map(len, pieces)) <= 2


def singular(word: str) -> str:
    """A plural as the catalogue spells it: unchanged, unless only its singular is known."""
    return (
        word[:-1] if len(word) > 3 and word[-1] == "s" and word not in _vocabulary() and _is_part(word[:-1]) else word
    )


def _is_part(word: str) -> bool:
    return word in (_vocabulary() if len(word) > 2 else words("short"))


@lru_cache(maxsize=8192)
def _unglued(word: str) -> tuple[str, ...]:
    if not 4 <= len(word) <= 30 or singular(word) in _vocabulary():
        return (word,)
    if word[0] == "l" and len(word) > 4 and word[1:] in _vocabulary():  # as economists write a logarithm
        return "log", word[1:]
    cuts = [(word[:cut], word[cut:]) for cut in range(len(word) - 2, 0, -1)]
    starts = [(start, end) for start, end in cuts if _is_part(start)]
    for start, end in starts:
        if _is_part(singular(end)):
            return start, end
    for start, end in starts:
        if len(start) > 2 and len(rest := _unglued(end)) > 1 and all(map(_is_part, rest)):
            return start, *rest
    # So long an ending is no accident, whatever stands before it.
    for start, end in reversed(cuts):
        if end in words("ending") or (len(end) > 5 and end in _vocabulary()):
            return ("log" if _LOGGED.match(start) else start), end
    if _GLUED_ID.fullmatch(word):
        return word[:-2], "id"
    return next((cut for cut in starts if cut[0] in words("beginning")), None) or (_completed(word),)


@cache
def _in_order() -> list[str]:
    return sorted(index())


def _completed(word: str) -> str:
    """A long word that was cut short, as old formats cut names."""
    whole = "".join(_in_order()[bisect(_in_order(), word) :][:1]) if len(word) > 6 else ""
    return whole if whole.startswith(word) and not whole.endswith("s") else word


def fragments(word: str) -> set[str]:
    """The known words with which an unknown one starts or ends.

    >>> fragments("entrywt"), fragments("average")
    ({'wt'}, set())
    """
    cuts = range(0 if singular(word) in _vocabulary() else min(len(word), 30))
    starts, ends = ({word[:cut] for cut in cuts[3:]}, {word[cut:] for cut in cuts[1:]})
    return {part for part in starts | ends if _is_part(part) and part != "hr"}  # also short for "share" and "hour"


def subject_words(found: tuple[str, ...]) -> tuple[str, ...]:
    """The words before the first preposition, which say what a column holds.

    >>> subject_words(name_words("lines_of_code"))
    ('lines',)
    """
    return found[: next((at for at, word in enumerate(found[1:-1], 1) if word in words("preposition")), None)]


def named_as_label(name: str) -> bool:
    """Whether the head word of a name says that its numbers are labels.

    >>> [named_as_label(name) for name in ["customer_id", "flight_number", "phone_calls", "number_of_rooms"]]
    [True, True, False, False]
    """
    found = name_words(name)
    subject = [word for word in subject_words(found) if word not in words("trailing")]
    if not subject:
        return False
    if (subject[1:] and subject[0] in words("leading label")) or subject[-1] in words("label"):
        return subject[0] not in words("number") or subject[-1] in words("number")
    if subject[-1] in words("number"):
        return found in (("no",), ("nr",)) or (len(subject) > 1 and subject[-2] in words("numbered") | words("label"))
    return len(subject) == 2 and subject[0] in words("number") and subject[1] in words("numbered in Romance")
