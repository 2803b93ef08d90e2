"""The quantities that a column's name may mean, before any value is looked at."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from amiss.immutable import immutable
from amiss.knowledge import catalogue
from amiss.knowledge.catalogue import OPEN, Quantity, Unit
from amiss.knowledge.lists import words
from amiss.knowledge.names import fragments, name_words, named_as_label, singular, subject_words

SHARES = ("%", "fraction")
# The "per" in mg/dL belongs to a unit, and does not make the column a ratio.
_COMPOUND_UNIT = re.compile(r"\b(?:[mnpuk]?g|[mu]mol|meq|i?u|k?m|m?l|w|beats) per (?:[dmu]?l|hr?|s|min|c?m[23]?|k?g)\b")


@immutable
class Match:
    """A quantity, with what the rest of the name says about it."""

    quantity: Quantity
    units: tuple[Unit, ...]
    pinned: bool = False  # the name states the unit
    optional: bool = False  # of something that many rows lack, such as a garage
    guessed: bool = False  # the name only hints at it, so the values must agree closely


class _Hit(NamedTuple):
    """One of the catalogue's names, all of whose words the column's name holds."""

    number: int
    parts: set[str]
    quantity: Quantity


@lru_cache(maxsize=8192)
def matches_of(text: str) -> tuple[Match, ...]:
    """The quantities that a name may mean, likeliest first.

    >>> [match.quantity.name for match in matches_of("number_of_rooms")]
    ['number of rooms', 'count']
    """
    spelled = "code" if named_as_label(text) else _COMPOUND_UNIT.sub("", " ".join(name_words(text)))
    found = tuple(map(singular, re.sub("^l ", "log ", spelled).split()))
    every = _hits(set(found))
    telling = {word for word in found if word not in words("neutral") and word not in catalogue.unit_words()}
    hits = [hit for hit in every if len(hit.parts) > 1 or telling <= hit.parts or not _is_weak(*hit.parts)]
    if text[-1:].isdigit():  # week21 was measured in that week
        hits = [hit for hit in hits if not hit.parts <= words("period")]
    heads = _heads([hit for hit in hits if "last" not in hit.quantity.traits] or hits, found)
    qualifiers = [hit for hit in hits if "overrules" in hit.quantity.traits]
    if heads and qualifiers:
        first = min(qualifiers, key=lambda hit: hit.number)
        heads = [hit for hit in heads if first.parts < hit.parts or _repeats(first.quantity, hit.quantity)]
        heads += [hit for hit in qualifiers if hit.parts == first.parts and hit not in heads]
    # A derived figure has no range to fit, so only the loosest reading of it is safe.
    heads.sort(key=lambda hit: _is_derived(hit, found) and "generic" not in hit.quantity.traits)
    matches = [_qualified(hit, found) for hit in heads]
    if "total" in found:  # of a district's rooms, say, and so past the range of one home's
        matches += [_loosened(match.quantity, match.optional) for match in matches[:1]]
    if not qualifiers:
        hints = [hit for hit in every if hit not in heads] + _hits(set(found).union(*map(fragments, found)))
        matches += [replace(_qualified(hit, found), guessed=True) for hit in hints if _is_narrow(hit.quantity)]
    return tuple(match for match in matches if match.units)


def _hits(present: set[str]) -> list[_Hit]:
    return [
        _Hit(number, parts, catalogue.quantity(number))
        for word in sorted(present)
        for name, number in catalogue.index().get(word, ())
        if present >= (parts := set(name.split("_")))
    ]


def _is_narrow(quantity: Quantity) -> bool:
    """Whether a column of something else would seldom fit it by accident."""
    low, high = quantity.units[0].typical
    return quantity.zero == "never" and 0 < high < 6 * low and not quantity.traits & {"scale", "count"}


def _is_weak(word: str) -> bool:
    return word in words("weak") or (len(word) <= 2 and word not in words("clear"))


def _heads(hits: list[_Hit], found: tuple[str, ...]) -> list[_Hit]:
    """The hits on the head word, which is the last known word before any preposition. Longer names go first."""
    counted = len(found) > 2 and found[0] in words("number") and found[1] in words("preposition")
    subject = subject_words(found[2:] if counted else found)
    unit = catalogue.unit_words().get(subject[-1]) if subject[1:] else None
    if any(each.name == unit for hit in hits if subject[-1] not in hit.parts for each in hit.quantity.units):
        subject = subject[:-1]  # in age_years, the last word is only a unit

    def place(hit: _Hit) -> int:
        return max((at for at, word in enumerate(subject) if word in hit.parts), default=-1)

    hits = sorted(
        (hit for hit in hits if counted or place(hit) >= 0), key=lambda hit: (-place(hit), -len(hit.parts), hit.number)
    )
    # A period, as in income_year, may turn out not to be the head.
    return [hit for hit in hits if hit.parts & hits[0].parts or hits[0].parts <= words("period")]


def _repeats(qualifier: Quantity, quantity: Quantity) -> bool:
    """Whether a qualifier only says what a quantity is anyway, as in num_rooms and humidity_pct."""
    shares = all(each.units[0].name in SHARES for each in (quantity, qualifier))
    return shares or "count" in quantity.traits & qualifier.traits


def _is_derived(hit: _Hit, found: tuple[str, ...]) -> bool:
    """Whether the name makes a sum, a power or a ratio of the quantity."""
    divided = "per" in found[1:-1] and found[found.index("per", 1) + 1] not in hit.parts
    return "overrules" not in hit.quantity.traits and (divided or bool(set(found) - hit.parts & words("summed")))


def _loosened(quantity: Quantity, optional: bool) -> Match:
    """A quantity's sign without its range."""
    traits = frozenset({"generic", "heavy", "vast"})
    loose = Quantity(quantity.name, quantity.zero, quantity.negative, noun=quantity.noun, traits=traits)
    return Match(loose, loose.units, optional=optional)


def _qualified(hit: _Hit, found: tuple[str, ...]) -> Match:
    quantity, others = hit.quantity, set(found) - hit.parts
    optional = bool(others & words("optional") and quantity.traits & {"heavy", "generic", "count"})
    if _is_derived(hit, found):
        return _loosened(quantity, optional)
    # "in" and single letters are units only at the end.
    spelled = catalogue.unit_words()
    stated = {
        word: spelled[word] for word in found if word in spelled and (word == found[-1] or (word[1:] and word != "in"))
    }
    if "%" in stated.values():  # a column called a percentage often holds fractions
        stated["fraction"] = "fraction"
    if pinned := tuple(unit for unit in quantity.units if unit.name in stated.values()):
        return Match(quantity, pinned, True, optional)
    known, first = catalogue.standards(), quantity.units[0]
    dimensions = {known[symbol].dimension for word, symbol in stated.items() if word in others}
    if first.name in known and known[first.name].dimension in dimensions and first.typical != OPEN:
        return Match(quantity, ())  # an adult's height is not given in miles
    return Match(quantity, quantity.units, optional=optional)
