"""Read, inside an engine, text that `amiss.files` has found to be numbers or dates.

The engine reads only the cells that follow the column's format to the letter. The other distinct texts are few, so
they are fetched and read by `amiss.files`, and the engine looks them up.
"""

from __future__ import annotations

import calendar
import re
from collections.abc import Mapping

import narwhals as nw

from amiss.engines.plain import Plain
from amiss.engines.remote.engine import MICROSECONDS, Regular, mapped
from amiss.files.types.dates import PIVOT, Moment
from amiss.files.types.formats import Format
from amiss.files.types.numbers import Number

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# What each directive of strftime may hold. "0?" marks a zero that may be left out.
_PARTS = {
    "Y": "[1-9][0-9]{3}",
    "y": "[0-9]{2}",
    "m": "0?[1-9]|1[0-2]",
    "b": "|".join(_MONTHS),
    "d": "0?[1-9]|[12][0-9]|3[01]",
    "H": "0?[0-9]|1[0-9]|2[0-3]",
    "I": "0?[1-9]|1[0-2]",
    "M": "[0-5][0-9]",
    "S": "[0-5][0-9]",
    "p": "AM|PM",
}
_WIDTHS = {"Y": 4, "b": 3}
_NO_SUCH_DAYS = [230, 231, 431, 631, 931, 1131]
_LEAP_YEARS = [year for year in range(1900, 2100) if calendar.isleap(year)]


def regular(text: nw.Expr, format: Format, plain: Plain, first_group: str) -> Regular | None:
    """How an engine reads this format, or None if every distinct text has to be looked up.

    `first_group` is the engine's way to refer to the first group of a regular expression.
    """
    if isinstance(format, Number):
        return _number(text, format)
    return _moment(text, format.pattern, plain, first_group) if isinstance(format, Moment) else None


def _number(text: nw.Expr, format: Number) -> Regular:
    # The lengths keep every cast within range, since some engines stop at the first that is not.
    digits = "[0-9]{1,18}" + (f"|[1-9][0-9]{{0,2}}({_literal(format.group)}[0-9]{{3}}){{1,5}}" if format.group else "")
    if not format.whole:
        mark = _literal(format.decimal)
        digits = f"(({digits})({mark}[0-9]{{0,30}})?|{mark}[0-9]{{1,30}})([eE][-+]?[0-9]{{1,2}})?"
    test = text.str.contains(f"^[-+]?{_literal(format.prefix)}({digits}){_literal(format.suffix)}$")
    for noise in filter(None, (format.prefix, format.suffix, format.group)):
        text = text.str.replace_all(noise, "", literal=True)
    if format.decimal != ".":
        text = text.str.replace_all(format.decimal, ".", literal=True)
    return Regular(test, text.cast(nw.Int64 if format.whole else nw.Float64))


def _moment(text: nw.Expr, pattern: str, plain: Plain, first_group: str) -> Regular | None:
    match = re.fullmatch(rf"((?:%[{''.join(_PARTS)}]|[^%])+?)(%\.f)?(Z|%:?z)?", pattern)
    if match is None:
        return None
    pieces, fraction, zone = re.findall("%.|.", match[1]), match[2], {None: "", "Z": "Z"}.get(match[3], "[+]00:?00")
    # Cutting at fixed places is far quicker than a pattern, and dates that start with the year keep their zeros.
    fixed = pieces[0] == "%Y"
    shapes = [f"(?:{_PARTS[piece[1]]})" if len(piece) == 2 else _literal(piece) for piece in pieces]
    shapes = [shape.replace("0?", "0") if fixed else shape for shape in shapes]
    shapes += ["(?:[.][0-9]{1,9})?" if fraction else "", zone]

    def group(at: int) -> nw.Expr:
        return text.str.replace_all(f"^{''.join(shapes[:at])}({shapes[at]}){''.join(shapes[at + 1 :])}$", first_group)

    texts, place = {}, 0
    for at, piece in enumerate(pieces):
        width = _WIDTHS.get(piece[1], 2) if len(piece) == 2 else 1
        if len(piece) == 2:
            texts[piece[1]] = text.str.slice(place, width) if fixed else group(at)
        place += width
    if fraction:
        texts["f"] = nw.concat_str(group(len(pieces)).str.slice(1, 6), nw.lit("000000")).str.slice(0, 6)
    return _from_parts(text.str.contains(f"^{''.join(shapes)}$"), _numbers(texts), plain)


def _numbers(texts: Mapping[str, nw.Expr]) -> dict[str, nw.Expr]:
    """The parts of a moment as numbers, with the year in full and the hour out of 24."""
    parts = {letter: text.cast(nw.Int64) for letter, text in texts.items() if letter not in "bp"}
    if "y" in parts:
        parts["Y"] = parts["y"] + nw.when(parts["y"] < PIVOT).then(2000).otherwise(1900)
    if "b" in texts:
        parts["m"] = mapped(texts["b"], {name: number for number, name in enumerate(_MONTHS, 1)}, nw.Int64)
    if "I" in parts and "p" in texts:
        afternoon = nw.when(texts["p"] == "PM").then(12).otherwise(0)
        parts["H"] = nw.when(parts["I"] < 12).then(parts["I"]).otherwise(0) + afternoon
    return parts


def _from_parts(shaped: nw.Expr, parts: Mapping[str, nw.Expr], plain: Plain) -> Regular | None:
    if not parts.keys() >= set({"date": "Ymd", "datetime": "YmdH"}.get(plain, "H")):
        return None
    clock = {"H": "hour", "M": "minute", "S": "second", "f": "microsecond"}
    terms = [parts[letter] * MICROSECONDS[unit] for letter, unit in clock.items() if letter in parts]
    if plain == "time":
        return Regular(shaped, sum(terms[1:], terms[0]))
    month_day = parts["m"] * 100 + parts["d"]
    real = nw.when(month_day == 229).then(parts["Y"].is_in(_LEAP_YEARS)).otherwise(~month_day.is_in(_NO_SUCH_DAYS))
    months = parts["Y"] * 12 + parts["m"] - 3  # counting years from March puts the leap day last
    days = _whole((months * 367 + 7) / 12) - 2 * _whole(months / 12)
    days = days + _whole(months / 48) - _whole(months / 1_200) + _whole(months / 4_800) + parts["d"] - 719_469
    value = days if plain == "date" else sum(terms, days * MICROSECONDS["day"])
    return Regular(nw.when(shaped).then(real).otherwise(False), value, month_day)


def _whole(ratio: nw.Expr) -> nw.Expr:
    return ratio.floor().cast(nw.Int64)


def _literal(text: str) -> str:
    """Escape text for a regular expression in a way that all engines read alike."""
    return "".join(f"[{each}]" if each in ".$*+?(){}|" else f"\\{each}" if each in "[]^\\" else each for each in text)
