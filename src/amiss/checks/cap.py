"""Piles at a limit: top-coding, a sensor's range, a minimum charge, a detection limit."""

from __future__ import annotations

import numpy as np

from amiss.checks.others import Marker, Others
from amiss.checks.roles import name_words, named_as_label
from amiss.checks.shapes import Shape, is_round, is_years, shape_of
from amiss.checks.subject import Subject
from amiss.stats.piles import Pile, measure_piles
from amiss.stats.tails import SIDES, Side, measure_gap
from amiss.tally import Tally
from amiss.wording import counted, listed, spell

_FEWEST_DISTINCT = 12  # fewer is a rating scale, whose ends are meant to be used
# The whole of a day, a week, a month, a year or a circle, and the words for its parts.
_PERIODS = {
    whole: frozenset(words.split())
    for wholes, words in (
        ((24, 168), "hour hours hrs"), ((28, 30, 31, 365, 366), "day days"), ((52,), "week weeks wks"),
        ((12,), "month months"), ((360,), "direction dir angle degrees"),
    )
    for whole in map(float, wholes)
}  # fmt: skip
_CENSOR_WORDS = frozenset("cen cens censor censored lod loq bdl nd detect detected nondetect qualifier remark".split())


def find(subject: Subject, others: Others) -> None:
    if subject.role in ("count", "category") and _is_open_ended(subject):
        (pile,) = measure_piles(subject.rest, np.array([len(subject.rest) - 1]))
        _report(subject, pile.index, 1, pile, None, 0)
    elif subject.is_quantity:
        _detection_limits(subject, others)
        for side in SIDES:
            _at_end(subject, side, others)


def _is_open_ended(subject: Subject) -> bool:
    """Whether a short count thins out and then leaps at its last step, as "10 or more" does and a rating does not."""
    tally = subject.rest
    if tally.type != "number" or not 7 <= len(tally) < _FEWEST_DISTINCT or named_as_label(subject.name):
        return False
    if tally.x[0] not in (0, 1) or (np.diff(tally.x) != 1).any() or (tally.x[-1] == 7 and tally.x[0] == 0):
        return False  # seven is the whole week
    before, last = tally.counts[:-1], tally.counts[-1]
    thinning = _thins_out(tally) and (np.diff(before[2:]) < 3 * np.sqrt(before[3:])).all()
    return bool(thinning and before[-3:].min() >= 20 and last > 4 * max(before[-3:].max(), np.median(before)))


def _thins_out(tally: Tally) -> bool:
    """Whether the steps before the last hold fewer rows than the first ones, as a count's do and a score's do not."""
    return bool(tally.counts[:3].sum() > 1.4 * tally.counts[-4:-1].sum())


def _at_end(subject: Subject, side: Side, others: Others) -> None:
    tally = subject.rest
    if len(tally) < _FEWEST_DISTINCT:
        return
    entry, strays = _last_pile(tally, side)
    count = tally.counts[entry]
    if count < max(4, 1.5 * tally.ceiling) or tally.x[entry] == 0 or count <= tally.counts[entry - side]:
        return
    if strays and count < tally.counts[::-side][: len(tally) // 2].max():
        return
    within = tally.take(slice(entry + 1) if side > 0 else slice(entry, None))
    (pile,) = measure_piles(within, np.array([entry if side > 0 else 0]))
    if not _is_limit(within, pile, side) or (strays > count / 50 and pile.ratio < 12):
        return
    rows = others.holding(subject, [subject.value(entry)])
    marker = others.explanation(subject, rows, precision=0.95, recall=0.95)
    censored = marker is not None and others.subject(marker.condition.column).role == "flag"
    if _natural_bound(subject, pile, float(tally.x[entry]), side) and not censored:
        subject.set_aside([entry])
    elif not others.copies(subject, rows):
        _report(subject, entry, side, pile, marker, strays)


def _last_pile(tally: Tally, side: Side) -> tuple[int, int]:
    """The entry that could be a limit, and how many rows got past it. Zeros below a minimum charge do not count."""
    order = np.arange(len(tally))[::-side][: min(len(tally) - 8, 40)]
    if tally.x[order[0]] == 0 and side < 0 and tally.counts[0] > 2.5 * tally.counts[1]:
        order = order[1:]
    counts = tally.counts[order]
    before = np.cumsum(counts) - counts
    last = int(np.flatnonzero((before * 12 <= counts) & tally.exact[order] | (before == 0))[-1])
    return int(order[last]), int(before[last])


def _is_limit(tally: Tally, pile: Pile, side: Side) -> bool:
    """Whether the pile at the end of a tally is more than chance, habit or the shape of the column."""
    value = float(tally.x[pile.index])
    coded = shape_of(value) >= Shape.SHORT
    stark = pile.ratio >= 3 and (pile.z > 4.2 or (coded and pile.ratio >= 5 and pile.count >= 15))
    # Among lumpy counts a limit still shows: the commonest value of all is the last, and is round.
    crowning = side > 0 and len(tally) >= 40 and is_round(value)
    crowning &= pile.count >= max(20, int(tally.counts.max()), 8 * float(np.median(tally.counts[-20:])))
    if not (stark or crowning) or _one_of_many(tally, pile) or (side < 0 and _mode_at_minimum(tally)):
        return False
    return coded or measure_gap(tally, side, 1).leap <= 2  # if nothing runs up against it, it is no limit


def _one_of_many(tally: Tally, pile: Pile) -> bool:
    """In a column made of piles (a tariff, a value per region), the last one is nothing special."""
    inner = tally.counts[1:-1]
    rivals = (inner >= min(pile.count / 2, 0.05 * tally.n)) & (inner > 5 * np.median(inner))
    return bool(rivals.sum() >= 2 and len(tally) < 40)


def _mode_at_minimum(tally: Tally) -> bool:
    """Counts and waiting times are commonest at their first step, and fall away steeply."""
    step = float(np.diff(tally.x[:8]).min())
    first, second, third = tally.counts[:3]
    steep = second > 20 and first / second < (second / third) ** 3
    crowded = tally.counts[1:4].mean() > 7 and first < 8 * tally.counts[1:4].mean()
    return bool(0 < tally.x[0] <= 2.01 * step or steep or crowded)


def _natural_bound(subject: Subject, pile: Pile, value: float, side: Side) -> bool:
    lowest = float(subject.body.x[0])
    if side < 0:
        return value in (-100, -1, 1)
    if min(abs(value - 1), abs(value / 100 - 1)) < 1e-3:  # the whole of a share
        return lowest >= -1.001 * value
    if is_years(subject.rest):  # the present
        return True
    if (
        len(subject.rest) <= 21
        and lowest <= 3
        and (np.diff(subject.rest.x) == 1).all()
        and not _thins_out(subject.rest)
    ):
        return True  # full marks
    if (value in (4, 10) and 0 <= lowest <= 2 and pile.ratio < 30) or (value in (5, 6, 7) and 1 <= lowest <= 2):
        return True  # the top of a grade or an averaged rating
    units = _PERIODS.get(value)
    return units is not None and (lowest == 0 or bool(units & name_words(subject.name)))


def _report(subject: Subject, entry: int, side: Side, pile: Pile, marker: Marker | None, strays: int) -> None:
    value = spell(subject.value(entry))
    end = "largest value" if side > 0 else "smallest value" + " above 0" * bool(subject.body.x[0] == 0)
    end += f" but for {counted(strays, 'row')}" * (strays > 0)
    limit, beyond = ("ceiling", "or more") if side > 0 else ("floor", "or less")
    subject.report(
        "cap", "warning", "unclear", [subject.value(entry)], count=pile.count,
        related=(marker.condition.column,) if marker else (),
        evidence={"side": "high" if side > 0 else "low", **pile.evidence()},
        message=f"{value} {subject.fills(pile.count)} and is the {end}, which looks like a {limit}; " +
        pile.usual,
        advice=f'read {value} as "{value} {beyond}": keep and flag these rows, and prefer the median or a model '
        "for censored values, since the mean is biased",
    )  # fmt: skip
    subject.set_aside([entry])


def _detection_limits(subject: Subject, others: Others) -> None:
    """A censoring flag whose rows sit on a few low values names each limit that was in use."""
    tally = subject.rest
    for flag in others.censoring_flags(_CENSOR_WORDS):
        if flag is subject or len(tally) < 8 or not _shares_stem(subject.name, flag.name):
            continue
        numbers, levels = others.honest_numbers(subject), others.levels(flag)
        for level in range(len(flag.tally)):
            marked, unmarked = Tally.of(numbers[levels == level]), Tally.of(numbers[levels != level])
            if not (marked.n >= 5 and unmarked.n >= 5 and 2 * len(marked) < len(unmarked)):
                continue
            common = marked.x[(marked.counts >= max(4, 0.05 * marked.n)) & (marked.x > 0)]
            entries = np.flatnonzero(np.isin(tally.x, common))
            if (
                len(entries)
                and marked.median < unmarked.median
                and marked.counts[np.isin(marked.x, common)].sum() > 0.8 * marked.n
            ):
                values, count = [subject.value(entry) for entry in entries.tolist()], int(tally.counts[entries].sum())
                subject.report(
                    "cap", "warning", "genuine", values, count=count, related=(flag.name,), evidence={"side": "low"},
                    message=f"{listed([spell(value) for value in values])} {subject.fills(count, len(values))}; "
                    f"{flag.name} marks most of those rows, so they look like detection limits",
                    advice=f"treat the rows that {flag.name} marks as censored: their true values are lower",
                )  # fmt: skip
                subject.set_aside(entries)
                return


def _shares_stem(name: str, flag: str) -> bool:
    stem = name_words(flag) - _CENSOR_WORDS
    return not stem or bool(stem & name_words(name))
