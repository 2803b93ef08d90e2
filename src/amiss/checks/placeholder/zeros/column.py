"""A column's zeros, and what its other values alone say of them."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import cached_property

import numpy as np

from amiss.checks.evidence.shapes import is_clock, is_years
from amiss.checks.roles import is_coordinate, is_whole
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.knowledge.names import name_words, named_as_label
from amiss.knowledge.quantities import measure_of
from amiss.stats.piles import measure_piles
from amiss.tally import Tally, Value

_LOG_WORDS = frozenset({"log", "ln"})  # there, 0 often stands for the logarithm of a real zero
_NOTHING = 1e-7  # as a share of the median: what some formats and projections make of a 0
_AMOUNT_IN_TEXT = re.compile(r"[$€£]? ?(\d+(?:\.\d+)?) ?[^\d]{0,12}")


@immutable(eq=False)
class Zeros:
    """A column's zeros, its other values, and what those two alone can show."""

    subject: Subject
    values: list[Value]
    count: int
    others: Tally

    @property
    def share(self) -> float:
        return self.count / (self.count + self.others.n)

    @cached_property
    def clues(self) -> dict[str, float]:
        subject, others, measure = self.subject, self.others, self.subject.measure
        zero, traits = (measure.zero, measure.quantity.traits) if measure else (None, frozenset[str]())
        generic, logarithm = "generic" in traits, bool(_LOG_WORDS & set(name_words(subject.name)))
        clues: dict[str, float] = {
            "rare": max(-math.log(20 * self.share), 0),
            "common": max(self.share - (0.7 if zero in ("never", "rare") else 0.3), 0),
            "varied": math.log(min(len(others), 100)),
            "few_rows": math.log(max(50 / others.n, 1)),
            "never_zero": zero == "never",
            "seldom_zero": zero == "rare",
            "often_zero": zero == "ordinary" and not generic,
            "may_be_zero": zero == "ordinary" and generic and "scale" not in traits and not logarithm,
            # An index that is scaled to run up to 1, 10 or 100 runs down to 0 too.
            "bounded": any(math.isclose(others.x[-1], top, rel_tol=1e-4) for top in (1, 10, 100))
            and not is_whole(others)
            and zero not in ("never", "rare"),
            "logarithm": logarithm,
            "label": named_as_label(subject.name) and abs(others.median) >= 100,
            "position": is_coordinate(subject.name, others),
            "coded_column": len(subject.body) < len(subject.tally) and len(others) == others.x[-1] == 2,
        }
        low, high = others.quantile([0.01, 0.99])
        crossing = (
            0 < np.searchsorted(others.x, 0) < len(others) and min((others.x < 0).sum(), (others.x > 0).sum()) >= 5
        )
        if low < 0 < high or crossing:
            entry = np.flatnonzero(subject.rest.x == self.values[0])
            ratio = measure_piles(subject.rest, entry)[0].ratio if len(others) > 3 else 1
            return clues | {
                "signed": 1,
                "ratio": ratio,
                "piled": 0,
                # Changes and scores rest at 0, in the middle of the rest. A reading that drops out need not.
                "signed_pile": math.log(max(ratio, 1)) * min(0.5 + 10 * _off_centre(others), 1),
                "start": _off_centre(others),
            }
        sizes = others.take(others.x > 0) if high > 0 else Tally(-others.x[::-1], others.counts[::-1])
        clues |= _approach(sizes.take(sizes.x > 0), self.count) | {"years": is_years(others)}
        # Where 0 is only seldom real, it is still real at the end of a tail that fades down to it.
        clues["seldom_zero"] *= min(clues["piled"] / 2 + clues["dip"] / 4 + 3 * clues["lowest"], 1)
        clues["may_be_zero"] *= max(1 - 2 * clues["start"], 0.01)  # a general word says little against a wide gap
        clues["never_yet_piled"] = clues["never_zero"] * min(clues["piled"], 3)
        return clues | {"rare_and_apart": min(clues["hole"] / 3, 1) * clues["start"] * max(1 - 5 * self.share, 0)}

    @property
    def doubt(self) -> float:
        """A rough measure, from 0 to 1, of how little these zeros can be trusted to vouch for others."""
        clues = self.clues
        named = clues["never_zero"] or clues["position"] or clues["label"]
        apart = 0 if clues["often_zero"] else min(clues["start"] * clues.get("hole", 0) / 1.5, 1)
        return max(named, 0.6 * clues["seldom_zero"], apart)


def zeros_of(subject: Subject) -> Zeros | None:
    tally = subject.rest
    if tally.type == "text":
        return _zeros_in_text(subject)
    if tally.type != "number" or subject.role in ("date", "identifier") or len(tally) < 3 or is_clock(tally):
        return None
    nothing = (tally.x == 0) & tally.exact
    if not nothing.any() and tally.values.dtype.kind == "f":
        nothing = (np.abs(tally.x) < _NOTHING * min(abs(tally.median), 1)) & (tally.counts > 1) & tally.exact
    if np.count_nonzero(nothing) != 1 or (others := tally.take(~nothing)).n < 4 or not others.median:
        return None
    return Zeros(subject, tally.take(nothing).commonest(), tally.n - others.n, others)


def _zeros_in_text(subject: Subject) -> Zeros | None:
    """Amounts that stay text, since they are padded ("00") or are in several units ("0 km")."""
    tally = subject.rest
    if not 8 <= len(tally) <= 5000 or not any(level.lstrip("$€£ ")[:1] == "0" for level in tally.values[:9]):
        return None
    amounts = np.array([float(one[1]) if (one := _AMOUNT_IN_TEXT.fullmatch(level)) else -1 for level in tally.values])
    zeros, (sizes, places) = tally.take(amounts == 0), np.unique(amounts[amounts > 0], return_inverse=True)
    if not len(zeros) or len(sizes) < max(0.5 * len(tally), 7) or np.mean(amounts < 0) > 0.1:
        return None
    others = Tally(sizes, np.bincount(places, tally.counts[amounts > 0]).astype(np.int64))
    named = replace(subject, measure=measure_of(subject.name, others, label=subject.label))
    return Zeros(named, zeros.commonest(), int(zeros.counts.sum()), others)


def _off_centre(others: Tally) -> float:
    first, third = others.quantile([0.25, 0.75])
    return min(abs(others.median) / (third - first or math.inf), 2) / 10


def _approach(sizes: Tally, zeros: int) -> dict[str, float]:
    """How positive values come down towards zero."""
    # A few stray small values are skipped: they are faults of their own, not a body reaching zero.
    skipped, window = sizes.n // 60, max(min(sizes.n // 4, 5), sizes.n // 20, 1)
    low, further = sizes.ranked([skipped, min(skipped + window, sizes.n - 1)])
    steps = np.diff(sizes.x[:12]) if len(sizes) > 1 else sizes.x
    step, first, second = float(steps.min()), sizes.counts[0], sizes.counts[:2][-1]
    counting = bool(sizes.x[0] <= 1.5 * np.median(steps[:7]) and low <= 10 * step and sizes.median <= 500 * step)
    spread = float(np.ptp(sizes.quantile([0.05, 0.95]))) / sizes.median
    return {
        "start": 0 if counting and len(sizes) < 12 else float(low / sizes.median),
        "lowest": 0 if counting else float(sizes.x[0] / sizes.median),
        # The rows that would lie between 0 and the lowest others, if those went on as thickly.
        "hole": math.log1p(max(window * (low - step) / max(further - low, step), 0)),
        "tight": min(max(-math.log(spread or 1), 0), 3) * (len(sizes) >= 8),
        "spreads": math.log(min(max(sizes.mean / (sizes.std or math.inf) / 3, 1), 20)) * (len(sizes) >= 5),
        "counting": counting,
        # Amounts thin out towards 0 unless they are none at all; what runs down to 0 is thickest there.
        "fading": math.log(max(float(sizes.ranked(sizes.n // 20)) / sizes.median * 10, 1)) * (len(sizes) >= 30),
        "piled": math.log(max(zeros / np.sort(sizes.counts[:4])[-2], 1)) if len(sizes) >= 4 else 0,
        # Codes that start at 1 leave far fewer rows at 0 than a count's own slope would.
        "dip": math.log(max(first * min(first / second, 1) ** (1 if len(sizes) < 30 else 4) / (zeros + 1), 1))
        if counting and is_whole(sizes)
        else 0,
        # On a scale that starts at 1, "not rated" outnumbers the lowest mark, as the marks above it do.
        "valley": math.log(max(min(zeros, sizes.counts.max()) / first, 1))
        if counting and 4 <= len(sizes) == sizes.x[-1] <= 10 and first >= 5 and 4 * zeros > sizes.n
        else 0,
    }
