"""The quantities and units in the data files. Names are indexed at once, and an entry is parsed when it is needed."""

from __future__ import annotations

import math
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from amiss.immutable import immutable
from amiss.knowledge.lists import rows
from amiss.wording import to_digits

Frequency: TypeAlias = Literal["never", "rare", "ordinary"]
Range: TypeAlias = tuple[float, float]

OPEN = (-math.inf, math.inf)
# How usual 0 is, and how usual a negative value.
_SIGNS: dict[str, tuple[Frequency, Frequency]] = {
    "positive": ("never", "never"),
    "rare0": ("rare", "never"),
    "from0": ("ordinary", "never"),
    "rare0-": ("rare", "rare"),
    "from0-": ("ordinary", "rare"),
    "rare0+-": ("rare", "ordinary"),
    "signed": ("ordinary", "ordinary"),
}
_TRAITS = frozenset("heavy vast tight count scale generic overrules last".split())


@immutable
class Unit:
    """A quantity's ranges in one unit. `value * factor + offset` is in the quantity's first unit."""

    name: str
    typical: Range = OPEN  # where a column's median may lie
    possible: Range = OPEN  # what one real value other than 0 can be
    factor: float = 1.0
    offset: float = 0.0
    bulk: Range = OPEN  # where all but a few values lie, if that is narrower than the possible


@immutable
class Quantity:
    """Something that a column may measure. data/quantities.txt explains the fields, which are in the first unit."""

    name: str
    zero: Frequency = "ordinary"
    negative: Frequency = "ordinary"
    units: tuple[Unit, ...] = (Unit(""),)
    noun: str = ""
    names: tuple[str, ...] = ()
    natural_bounds: frozenset[float] = frozenset()
    customary: frozenset[float] = frozenset()
    top_codes: frozenset[float] = frozenset()
    traits: frozenset[str] = frozenset()


class Standard(NamedTuple):
    """A unit that many quantities share. `value * size + offset` is in the base unit of its dimension."""

    plural: str
    dimension: str
    size: float
    offset: float
    spellings: list[str]


@cache
def standards() -> dict[str, Standard]:
    """The shared units, by symbol."""
    return {
        symbol: Standard(plural, dimension, float(size), float(offset), spellings.split())
        for symbol, plural, dimension, size, offset, spellings in rows("units")
    }


@cache
def unit_words() -> dict[str, str]:
    """The symbol of the unit that each word in a name stands for."""
    return {word: symbol for symbol, unit in standards().items() for word in unit.spellings}


@cache
def entries() -> list[list[str]]:
    """The noun, names and facts of each quantity, unparsed."""
    return rows("quantities")


@cache
def index() -> dict[str, list[tuple[str, int]]]:
    """Each name with the number of its entry, under the name's last word."""
    found: dict[str, list[tuple[str, int]]] = {}
    for number, (_, names, _) in enumerate(entries()):
        for name in names.split():
            found.setdefault(name.rpartition("_")[2], []).append((name, number))
    return found


@cache
def quantity(number: int) -> Quantity:
    """Parse one entry."""
    noun, names, line = entries()[number]
    sign, *facts = line.split()
    zero, negative = _SIGNS[sign]
    ranges = [_range(fact) for fact in facts if ".." in fact]
    sets = dict.fromkeys(("ends", "usual", "top"), frozenset[float]()) | {
        key: frozenset(map(float, numbers.split(",")))
        for key, _, numbers in (fact.partition(":") for fact in facts if ":" in fact)
    }
    symbols = [fact for fact in facts if ".." not in fact and ":" not in fact and fact not in _TRAITS] or [""]
    typical, possible, bulk = [*ranges, OPEN, OPEN, OPEN][:3]
    if negative == "never":
        possible = max(possible[0], 0), possible[1]
    article, _, rest = noun.partition(" ")
    return Quantity(
        (rest if article in ("a", "an") else noun).replace("'s", ""), zero, negative,
        tuple(_unit(symbol, symbols[0], [typical, possible, bulk]) for symbol in symbols), noun, tuple(names.split()),
        sets["ends"], sets["usual"], sets["top"], _TRAITS.intersection(facts),
    )  # fmt: skip


def _range(text: str) -> Range:
    low, high = text.split("..")
    return float(low or "-inf"), float(high or "inf")


def _unit(symbol: str, first: str, ranges: list[Range]) -> Unit:
    name, _, stated = symbol.partition("=")
    factor, offset = float(stated or 1), 0.0
    if not stated and name != first:
        own, base = standards()[name], standards()[first]
        factor, offset = own.size / base.size, (own.offset - base.offset) / base.size
    ends = [to_digits((end - offset) / factor, 6) for pair in ranges for end in pair]
    typical, possible, bulk = zip(ends[::2], ends[1::2], strict=True)
    return Unit(name, typical, possible, factor, offset, bulk)
