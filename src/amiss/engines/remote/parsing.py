"""Read, inside an engine, text that `amiss.files` has found to be numbers or dates.

The engine reads only the cells that follow the column's format to the letter. The other distinct texts are few, so
they are fetched and read by `amiss.files`, and the engine looks them up.
"""

from __future__ import annotations

import calendar
import re
from collections.abc import Mapping
from dataclasses import dataclass

import narwhals as nw

from amiss.engines.plain import Plain
from amiss.engines.remote.engine import MICROSECONDS
from amiss.files.dates import Moment
from amiss.files.formats import Format
from amiss.files.numbers import Number

_FIELDS = {
    "Y": (4, "[1-9][0-9]{3}"),
    "m": (2, "(0[1-9]|1[0-2])"),
    "d": (2, "(0[1-9]|[12][0-9]|3[01])"),
    "H": (2, "([01][0-9]|2[0-3])"),
    "M": (2, "[0-5][0-9]"),
    "S": (2, "[0-5][0-9]"),
}
_NO_SUCH_DAYS = ["0230", "0231", "0431", "0631", "0931", "1131"]
_LEAP_YEARS = [str(year) for year in range(1900, 2100) if calendar.isleap(year)]


@dataclass(frozen=True, eq=False)
class Regular:
    """Which cells follow a format exactly, and their values, which must be evaluated for no other cell.

    Dates and times are on a tally's scale, and `month_day` is a date's month times 100 plus its day.
    """

    test: nw.Expr
    value: nw.Expr
    month_day: nw.Expr | None = None


def regular(text: nw.Expr, format: Format, plain: Plain) -> Regular | None:
    """How an engine reads this format, or None if every distinct text has to be looked up."""
    if isinstance(format, Number):
        return _number(text, format)
    return _moment(text, format.pattern, plain) if isinstance(format, Moment) else None


def _number(text: nw.Expr, format: Number) -> Regular:
    # The lengths keep every cast within range, since some engines stop at the first that is not.
    digits = "[0-9]{1,18}" + (f"|[1-9][0-9]{{0,2}}({_literal(format.group)}[0-9]{{3}}){{1,5}}" if format.group else "")
    fraction = "" if format.whole else f"({_literal(format.decimal)}[0-9]{{1,30}})?([eE][-+]?[0-9]{{1,2}})?"
    test = text.str.contains(f"^-?{_literal(format.prefix)}({digits}){fraction}{_literal(format.suffix)}$")
    for noise in filter(None, (format.prefix, format.suffix, format.group)):
        text = text.str.replace_all(noise, "", literal=True)
    if format.decimal != ".":
        text = text.str.replace_all(format.decimal, ".", literal=True)
    return Regular(test, text.cast(nw.Int64 if format.whole else nw.Float64))


def _moment(text: nw.Expr, pattern: str, plain: Plain) -> Regular | None:
    """Read a pattern whose parts have fixed places, up to a fraction of a second and the zone of UTC."""
    match = re.fullmatch(r"(?P<fixed>(?:%[YmdHMS]|[^%])+?)(?P<fraction>%\.f)?(?P<zone>Z|%:?z)?", pattern)
    if match is None:
        return None
    fields, shape, place = {}, "", 0
    for piece in re.findall("%.|.", match["fixed"]):
        width, allowed = _FIELDS[piece[1]] if len(piece) == 2 else (1, _literal(piece))
        if len(piece) == 2:
            fields[piece[1]] = text.str.slice(place, width)
        shape, place = shape + allowed, place + width
    if not fields.keys() >= set("H" if plain == "time" else "Ymd"):
        return None
    zone = {None: "", "Z": "Z"}.get(match["zone"], "[+]00:?00")
    test = text.str.contains(f"^{shape}{'([.][0-9]{1,9})?' if match['fraction'] else ''}{zone}$")
    if plain != "time":
        month_day = nw.concat_str(fields["m"], fields["d"])
        test = test & ~month_day.is_in(_NO_SUCH_DAYS) & ((month_day != "0229") | fields["Y"].is_in(_LEAP_YEARS))
    if match["fraction"]:
        fraction = (text.str.replace_all(f"{zone}$", "") if zone else text).str.slice(place + 1, 6)
        fields["f"] = nw.concat_str(fraction, nw.lit("000000")).str.slice(0, 6)
    return _from_parts(test, {letter: field.cast(nw.Int64) for letter, field in fields.items()}, plain)


def _from_parts(test: nw.Expr, parts: Mapping[str, nw.Expr], plain: Plain) -> Regular:
    """Combine parts that are named by the letters of strftime."""
    clock = {"H": "hour", "M": "minute", "S": "second", "f": "microsecond"}
    terms = [parts[letter] * MICROSECONDS[unit] for letter, unit in clock.items() if letter in parts]
    if plain == "time":
        return Regular(test, sum(terms[1:], terms[0]))
    months = parts["Y"] * 12 + parts["m"] - 3  # counting years from March puts the leap day last
    days = _whole((months * 367 + 7) / 12) - 2 * _whole(months / 12)
    days = days + _whole(months / 48) - _whole(months / 1_200) + _whole(months / 4_800) + parts["d"] - 719_469
    return Regular(
        test, days if plain == "date" else sum(terms, days * MICROSECONDS["day"]), parts["m"] * 100 + parts["d"]
    )


def _whole(ratio: nw.Expr) -> nw.Expr:
    return ratio.floor().cast(nw.Int64)


def _literal(text: str) -> str:
    """Escape text for a regular expression in a way that all engines read alike."""
    return "".join(f"[{each}]" if each in ".$*+?(){}|" else f"\\{each}" if each in "[]^\\" else each for each in text)
