"""Numeric codes for "missing" at the ends of a column: -1, -999, 97/98/99, a type's limit."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from amiss.checks.advice import treat_as_missing
from amiss.checks.roles import is_whole
from amiss.checks.shapes import Shape, is_price_list, is_years, shape_of
from amiss.checks.subject import Subject
from amiss.stats.tails import SIDES, Gap, Side, measure_gap
from amiss.tally import Tally
from amiss.wording import listed, spell

_LONGEST_BLOCK = 6
# How unlikely a block must be as honest values: the plainer its shape, the more is asked.
_NEEDED = {Shape.LONG: 0.01, Shape.SHORT: 0.001}
_ELSEWHERE = 30  # how much less is asked of a code that another column is known to use

Known = Mapping[float, list[str]]


def find(subject: Subject, known: Known) -> None:
    """Peel codes off both ends. `known` gives, for each code already found, the columns that use it."""
    if subject.tally.type != "number":
        return
    if len(subject.tally) == len(subject.rest) == 1:
        _whole_column(subject, known)
    if _starts_at_year_zero(subject.rest):
        _report(subject, -1, 1, known)
    for side in SIDES:
        size = 0
        while more := _block(subject.rest.take(Gap(side, size).inside) if size else subject.rest, side, known):
            size += more
        if size:
            _report(subject, side, size, known)


def _whole_column(subject: Subject, known: Known) -> None:
    code = float(subject.rest.x[0])
    shape = shape_of(code)
    if subject.rest.n >= 5 and (shape == Shape.LONG or (shape == Shape.SHORT and (code in known or code == 99))):
        value = subject.value(0)
        subject.report(
            "placeholder", "warning", "error", [value], count=subject.rest.n, blankable=True,
            related=tuple(known.get(code, ()))[:3],
            message=f"{spell(value)} is the only value in the column, and looks like a code for missing",
            advice="treat the column as empty: nothing was measured",
        )  # fmt: skip
        subject.set_aside([0], placeholder=True)


def _starts_at_year_zero(tally: Tally) -> bool:
    """Whether years begin with the one that forms and spreadsheets default to, long before any other."""
    if len(tally) < 8 or tally.x[0] not in (1800, 1899, 1900) or tally.counts[0] < max(3, tally.counts[1]):
        return False
    return is_years(tally.take(slice(1, None))) and tally.x[1] - tally.x[0] > max(10, 3 * np.diff(tally.x[1:8]).mean())


def _block(tally: Tally, side: Side, known: Known) -> int:
    """How many of the outermost entries are codes."""
    outer = tally.x[::-side][: min(_LONGEST_BLOCK, len(tally) - 1)].tolist()
    coded = next((i for i, value in enumerate(outer) if not shape_of(value) or (value < 0) != (side < 0)), len(outer))
    for size in range(coded, 0, -1):
        rest = tally.take(Gap(side, size).inside)
        elsewhere = any(value in known for value in outer[:size])
        if side < 0 and rest.x[0] >= 0 and _only_negatives(tally, rest, elsewhere):
            return size
        if shape_of(outer[size - 1]) == Shape.DIGIT:
            if _ends_short_scale(tally, rest, elsewhere):
                return size
        elif _detached(tally, rest, side, elsewhere):
            return size
    return 0


def _detached(tally: Tally, rest: Tally, side: Side, elsewhere: bool) -> bool:
    """Whether the innermost codes stand too far out, or too many on one spot, to belong to the tail."""
    size = len(tally) - len(rest)
    x, counts = side * tally.x[::side], tally.counts[::side]
    code, distance = float(side * x[-size]), x[-size] - x[-size - 1]
    shape = shape_of(code)
    if side > 0 and is_price_list(rest):
        return False
    if code < -10 and shape == Shape.SHORT and counts[-size] == 1 and rest.x[0] < -code < rest.x[-1]:
        return False  # more likely a slipped sign
    if len(rest) == 1:
        return bool((shape == Shape.LONG or elsewhere) and distance > 10)
    together = x[-size:] <= x[-size] + 4 * (code % 1 == 0)  # 97, 98 and 99 are judged as one
    rows, spots = int(counts[-size:][together].sum()), int(together.sum())
    steps = np.diff(x[:-size])
    places = max(distance / float(np.median(steps[-8:])), 1)
    gap = measure_gap(tally, side, size)
    if gap.leap < _least_leap(code, rows, signed=bool(rest.x[0] < 0), elsewhere=elsewhere):
        return False
    if shape == Shape.SHORT and places < spots + 2:
        return False
    # Where scattered outer values all repeat, rows are copies of fewer facts.
    copies = float(np.median(counts[:-size][-5:])) if len(rest) > 12 and np.ptp(steps[-6:]) else 1
    # An honest tail thins outwards, so its rows would not all skip the places between.
    landing = (spots / (places + spots - 1)) ** min(max(rows / copies, 1), 40)
    if shape == Shape.LONG:  # that it is this very value, and not one beside it, is evidence too
        landing = min(landing, min(steps.min(), 1) / distance) if gap.leap >= 0.5 or rows >= 3 * copies else 1
    chance = gap.chance if rest.n >= 20 and len(rest) > 3 else min(gap.chance, 1 / max(gap.leap, 1))
    return bool(chance * landing < _NEEDED[shape] * (_ELSEWHERE if elsewhere else 1))


def _least_leap(code: float, rows: int, *, signed: bool, elsewhere: bool) -> float:
    """How far out a code must be before its chance is even asked: a rare one could be an honest extreme."""
    short, small_negative = shape_of(code) == Shape.SHORT, -10 <= code < 0
    if not elsewhere and ((short and rows == 1) or (signed and code < 0 and rows < 3)):
        return 2
    if small_negative and (rows < 3 or signed):  # any low tail passes through these
        return 1.5 if rows < 3 else 1
    return 0.3 if short and rows < 10 else 0.1 if rows < 3 else 0


def _ends_short_scale(tally: Tally, rest: Tally, elsewhere: bool) -> bool:
    """Whether 7, 8 or 9 follow a full scale, such as 1 to 5, after a hole that no count would leave."""
    codes, rows = tally.x[len(rest) :], tally.n - rest.n
    unbroken = is_whole(rest) and rest.x[0] in (0, 1) and rest.x[-1] - rest.x[0] == len(rest) - 1
    places = codes[0] - rest.x[-1]
    if not unbroken or len(rest) < 2 or places < 2 or rows > rest.n:
        return False
    if (
        codes[-1] != 9
        and not (codes[0] == 8 and places >= 3 and rest.counts[-1] >= 20)
        and not (elsewhere and places > 2)
    ):
        return False
    if len(codes) > 1 and places < 3 and rest.counts[-1] < 20:
        return False
    last, before = rest.counts[-1], rest.counts[-2]
    next_expected = last * min(last / before, 1)  # rows that a count's tail would have put in the first empty place
    chance = np.exp(-min(next_expected, 50)) * (len(codes) / (places + len(codes) - 1)) ** min(rows, 40)
    return bool(chance < 2e-4 * (_ELSEWHERE if elsewhere else 1))


def _only_negatives(tally: Tally, rest: Tally, elsewhere: bool) -> bool:
    """Whether a few negative codes are no part of a column that is otherwise never negative."""
    codes = tally.take(slice(len(tally) - len(rest)))
    lowest, nearest = codes.x[0], codes.x[-1]
    if len(rest) < 2 or (rest.x[-1] <= -lowest <= 5 and nearest >= -2):
        return False  # a scale about zero, such as -2 to 2
    if rest.counts[rest.x % 1 == 0].sum() < 0.3 * rest.n + rest.counts[0]:  # whole codes among fractions
        return rest.n >= 20 and bool(codes.n >= 3 or shape_of(nearest) == Shape.LONG or nearest == -1)
    if elsewhere and (len(rest) > len(codes) + 2 or nearest < -2):
        return True
    if nearest == lowest == -1 and _stops_at_zero(codes.n, rest):
        return True
    step = max(float(np.median(np.diff(rest.x[:9]))), 1)
    if rest.x[0] > 0 or nearest < -2 * step or (nearest < -2 and nearest % step):
        return _across_a_hole(codes, rest)
    # Honest negatives would thin out in order.
    return len(rest) >= 8 and bool(codes.counts.max() >= 20 and (codes.counts[:-1] > 3 * codes.counts[1:] + 5).any())


def _across_a_hole(codes: Tally, rest: Tally) -> bool:
    """Whether negative codes are too many, or the rest starts too abruptly or too high, for a hole to be chance."""
    hole = rest.x[0] - codes.x[-1]
    far_from_zero = rest.x[0] > rest.median / 3 and rest.n >= 20 and codes.x[-1] in (-1, -9)
    piled = codes.n >= 8 or (codes.n >= 3 and (hole >= 8 or codes.counts[-1] >= 2 * rest.counts[0]))
    crowd = int(rest.counts[rest.x <= rest.x[0] + hole].sum())
    return bool(far_from_zero or piled or (crowd >= max(30, rest.n / 10) and rest.counts[0] > crowd / 20))


def _stops_at_zero(minus_ones: int, rest: Tally) -> bool:
    """Whether a column with nothing below -1 is too thick at zero to be a signed one that fades out there."""
    if len(rest) < 6 or rest.x[0] != 0:
        return False
    at_zero, after = rest.counts[:2]
    if len(rest) < 20 and 0.7 < minus_ones / at_zero < 1.4 and 0.7 < at_zero / after < 1.4:
        return False  # an even run that starts at -1
    would_follow = minus_ones * min(minus_ones / at_zero, 1)  # the rows that a signed column would have at -2
    would_hold = at_zero * max(min(at_zero / after, 1), np.exp(-4 / rest.std))  # and at -1
    edge = rest.counts[rest.x <= rest.std / 4].sum()
    skew = ((rest.x - rest.mean) / rest.std) ** 3 @ rest.counts / rest.n
    one_sided = rest.std >= 5 or skew > max(0.4, 2 * np.sqrt(6 / rest.n))
    abrupt = would_follow >= 10 or would_hold >= max(20, 6 * minus_ones)
    return bool(abrupt or (one_sided and edge >= max(12, 0.04 * rest.n) and (minus_ones > 1 or edge > 30)))


def _report(subject: Subject, side: Side, size: int, known: Known) -> None:
    tally = subject.rest
    entries = np.arange(len(tally))[::-side][:size]
    entries = entries[np.argsort(-tally.counts[entries], kind="stable")]
    values, count = [subject.value(entry) for entry in entries], int(tally.counts[entries].sum())
    users = dict.fromkeys(name for code in tally.x[entries] for name in known.get(code, ()) if name != subject.name)
    subject.set_aside(entries, placeholder=True)
    spelled = listed([spell(value) for value in values])
    others = subject.others_lie(subject.rest)
    subject.report(
        "placeholder", "warning", "error", values, count=count, blankable=True, related=tuple(users)[:3],
        message=f"{spelled} {subject.fills(count, size)}; {others}",
        advice=treat_as_missing(spelled),
        evidence={"nearest_other_value": subject.value(-1 if side > 0 else 0)},
    )  # fmt: skip
