"""The values of a batch that its baseline has not met: codes, units, extremes, piles and categories."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from amiss.batches.column import ACCEPT, ASK, Batch
from amiss.batches.unit_change import unit_change
from amiss.cells import Cells, Condition
from amiss.checks.evidence.shapes import Shape, shape_of
from amiss.checks.judge import shipped_judge
from amiss.checks.placeholder.words import stand_ins
from amiss.checks.resolve import decide
from amiss.checks.subject import Subject
from amiss.findings import LISTED, Finding
from amiss.plans.baseline import count_of, is_calendar
from amiss.plans.parts import Part
from amiss.plans.typed_values import HOLDS, alike
from amiss.tally import Mask, Tally, Value
from amiss.wording import figure, listed, share, spell

_BLANK_IT = f"add an entry that blanks it, or {ASK}"
_YEAR = {"date": 365.25, "datetime": 365.25 * 86_400e6}


def novelties(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """What is new among the unaccounted values. Each value is reported once, under its likeliest cause."""
    if rest.words:
        words, count = sorted(rest.words, key=lambda word: -rest.words[word]), sum(rest.words.values())
        wordy = len(batch.baseline.placeholders) >= LISTED  # the baseline lists only the commonest
        yield batch.finding(
            "placeholder", "note" if wordy and 2 * count < batch.tally.rows else "warning", "error", words, count,
            message=f"{batch.holding(words, count)}, in a column of {HOLDS[rest.type]}; the plan has not met that",
            advice=_BLANK_IT,
        )  # fmt: skip
    if batch.baseline.role == "empty":
        return
    judges: Sequence[Callable[[Batch, Tally], Iterator[Finding]]] = [_far_dates]
    if rest.type == "number":
        judges = [_unit, _codes, _extremes, _zeros, _pile, _categories]
    elif rest.type == "text":
        judges = [_stand_ins, _categories]
    for judge in judges:
        for finding in judge(batch, rest) if len(rest) or judge is _unit else ():
            yield finding
            if finding.level == "warning":
                rest = Part.of(rest, finding.cells).removed_from(rest)


def _picked(rest: Tally, chosen: Mask, priority: np.ndarray) -> tuple[list[Value], int]:
    """The chosen values with the highest priority first, and their rows."""
    order = np.flatnonzero(chosen & rest.exact)
    order = order[np.argsort(-priority[order], kind="stable")]
    return list(map(rest.decode, rest.values[order])), int(rest.counts[chosen].sum())


def _between(seen: tuple[float, float, float]) -> str:
    return f"the plan saw only {spell(seen[0])}" + (f" to {spell(seen[2])}" if seen[0] < seen[2] else "")


def _codes(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """Values shaped like a code for missing, well apart from all that was seen and from the rest of the batch."""
    if (seen := batch.seen_range) is None:
        return
    outside = np.flatnonzero(((rest.x < seen[0]) | (rest.x > seen[2])) & rest.exact)
    labels = bool(batch.baseline.categories) and not is_calendar(batch.name)
    shapes = {at: _shape(float(rest.x[at]), labels) for at in (*outside[:LISTED], *outside[-LISTED:])}
    shaped = [at for at, shape in shapes.items() if shape]
    ordinary = np.concatenate([np.delete(rest.x, shaped), seen])
    chosen = np.zeros(len(rest), dtype=bool)
    for at in shaped:
        value = float(rest.x[at])
        gap = float(np.abs(ordinary - value).min())
        chosen[at] = _is_code(value, shapes[at], int(rest.counts[at]), gap, seen, batch.baseline.limits)
    if chosen.any():
        values, count = _picked(rest, chosen, rest.counts)
        yield batch.finding(
            "placeholder", "warning", "error", values, count, blankable=True,
            message=f"{batch.holding(values, count)}; that looks like a code for missing, and {_between(seen)}",
            advice=_BLANK_IT,
        )  # fmt: skip


def _is_code(value: float, shape: Shape, rows: int, gap: float, seen: Sequence[float], limits: Sequence[float]) -> bool:
    least, middle, most = seen
    if not math.isfinite(value) or (value < 0 <= least and (shape == Shape.LONG or not limits)):
        return True
    if limits and value <= 0 <= least and value < limits[0]:
        return True
    # The plainer the shape and the fewer the rows, the further out it must lie.
    reach = max(middle - least if value < least else most - middle, (most - least) / 4)
    next_in_line = gap <= 1 and all(number % 1 == 0 for number in seen)
    return not next_in_line and gap >= reach * (0.25 if shape == Shape.LONG else 0.5) / (2 if rows >= 3 else 1)


def _shape(value: float, labels: bool) -> Shape:
    if value == 0 or not math.isfinite(value):
        return Shape.SHORT
    shape = shape_of(value)
    return Shape.PLAIN if shape == Shape.DIGIT and not labels else shape


def _unit(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """The whole column counts here, as it did for the baseline, unless the plan already repairs what has moved."""
    if not batch.baseline.limits or not batch.baseline.spread:
        return
    spread, body = np.array(batch.baseline.spread, dtype=np.float64), batch.body
    left = Part.of(body, batch.treated).removed_from(body)
    if unit_change(batch.name, body, spread) and (shift := unit_change(batch.name, left, spread)):
        ends = left.decode(left.values[0]), left.decode(left.values[-1])
        values, _ = _picked(left, left.x != 0, left.counts)
        yield batch.finding(
            "unit-slip", "warning" if shift.certain else "note", "error" if shift.certain else "unclear",
            values[:LISTED], left.n, cells=(Cells(batch.name, between=ends),), repair=shift.repair,
            message=f"the typical value is {figure(shift.now)} where the plan saw {figure(shift.was)}; "
            f"it would look as it did after {shift.repair.name}",
            advice=f"check the unit, and {ASK}",
            evidence={"median": shift.now, "baseline_median": shift.was, "factor": shift.repair.factor},
        )  # fmt: skip


def _extremes(batch: Batch, rest: Tally) -> Iterator[Finding]:
    if not batch.baseline.limits:
        return
    low, high = batch.baseline.limits
    for chosen, limit, side in ((rest.x < low, low, -1), (rest.x > high, high, 1)):
        if chosen.any():
            values, count = _picked(rest, chosen, side * rest.x)
            beyond = Cells(batch.name, below=limit) if side < 0 else Cells(batch.name, above=limit)
            seen = batch.seen_range
            few = len(values) <= LISTED and rest.exact[chosen].all()
            yield batch.finding(
                "extreme", "warning", "unclear", values, count,
                cells=(Cells(batch.name, tuple(values)) if few else beyond,),
                message=f"{batch.holding(values, count)}, {'below' if side < 0 else 'above'} the limit of "
                f"{spell(limit)}" + (f"; {_between(seen)}" if seen else ""),
                advice=f"check it against the source; {ACCEPT}", evidence={"limit": limit},
            )  # fmt: skip


def _zeros(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """Zeros that were rare and no longer are, though other values may be commoner still."""
    usual, count = batch.baseline.zeros, count_of(rest, 0)
    if usual is not None and count >= 5 and batch.jumped(count, max(usual, 0.015)):
        yield batch.finding(
            "placeholder", "warning", "unclear", [0], count,
            message=f"{batch.holding([0], count)}; it was in {share(usual)} when the plan was made",
            advice=f"it may now stand for missing: {ASK}",
            evidence={"share": count / batch.tally.rows, "baseline_share": usual},
        )  # fmt: skip


def _pile(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """One value that has become far commoner than any was."""
    usual, at = batch.baseline.commonest, int((rest.counts * rest.exact).argmax())
    value, count = rest.decode(rest.values[at]), int(rest.counts[at])
    if usual is None or count < 5 or not rest.exact[at] or not batch.jumped(count, max(usual, 0.02)):
        return
    # A day's exchange rate honestly fills its batch. A default shows among other values that still vary.
    stands_out = len(rest) >= 10 and count > 5 * np.sort(rest.counts)[-2] and not is_calendar(batch.name)
    coded = _shape(float(rest.x[at]), labels=False) and (usual < 0.2 or value != 0) and not is_calendar(batch.name)
    yield batch.finding(
        "placeholder" if coded else "spike", "warning" if coded or stands_out else "note", "unclear", [value], count,
        message=f"{batch.holding([value], count)}; no value was in more than {share(usual)} when the plan was made",
        advice=f"it may be a default or a stuck reading: {ASK}",
        evidence={"share": count / batch.tally.rows, "baseline_share": usual},
    )  # fmt: skip


def _stand_ins(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """New words for missing among text. The known categories show what an ordinary value looks like."""
    known = set(alike(batch.baseline.categories, "text"))
    counts = dict.fromkeys(known, 1) | dict(zip(rest.values, rest.counts, strict=True))
    texts = sorted(counts)
    subject = Subject.of(batch.name, Tally(np.array(texts, dtype=object), np.array([counts[t] for t in texts]), "text"))
    found = filter(None, (decide(candidate, shipped_judge) for candidate in stand_ins(subject)))
    if values := [
        value for one in found if one.level == "warning" or one.blankable for value in one.values if value not in known
    ]:
        count = int(sum(counts[value] for value in values))
        yield batch.finding(
            "placeholder", "warning", "error", values, count,
            message=f"{batch.holding(values, count)}; that looks like a word for missing, and is new to the plan",
            advice=_BLANK_IT,
        )  # fmt: skip


def _categories(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """New categories are notes, unless they are many, respell an old one, or lie far off a numbered scale."""
    known = alike(batch.baseline.categories, rest.type)
    if not known:
        return
    new = ~Part.of(rest, [Cells(batch.name, known)]).entries
    values, count = _picked(rest, new, rest.counts)
    if not (count := count + rest.unlisted):
        return
    folded = {_folded(value): value for value in known if isinstance(value, str)}
    twins = [value for value in values if isinstance(value, str) and _folded(value) in folded]
    seen = batch.seen_range if rest.type == "number" else None
    width = seen[2] - seen[0] if seen else 0
    far = bool(seen and width and (rest.x[0] < seen[0] - 5 * width or rest.x[-1] > seen[2] + 5 * width))
    settled = batch.seen >= 20 * len(known) and batch.baseline.role != "constant" and not is_calendar(batch.name)
    respelled = bool(twins) and len(folded) == len(known)
    tail = f"the plan knows {listed(list(map(spell, known)), most=5)}"
    if respelled:
        tail = f"the plan knows {spell(twins[0])} as {spell(folded[_folded(twins[0])])}"
    warn = respelled or (settled and (far or batch.jumped(count, 0.1)))
    unlisted = Cells(batch.name, where=(Condition(batch.name, (*known, None), negate=True),))
    yield batch.finding(
        "out-of-range", "warning" if warn else "note", "unclear", values, count,
        cells=(unlisted if rest.unlisted or not values else Cells(batch.name, tuple(values)),),
        message=f"{batch.holding(values, count)} and new to the column; {tail}",
        advice=ACCEPT,
    )  # fmt: skip


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _far_dates(batch: Batch, rest: Tally) -> Iterator[Finding]:
    """Dates move on, so only those that are decades out are news."""
    if not batch.baseline.spread or rest.type not in _YEAR:
        return
    first, last = batch.baseline.spread[0], batch.baseline.spread[-1]
    least, most = float(rest.encode(first)), float(rest.encode(last))
    span, decade = most - least, 10 * _YEAR[rest.type]
    chosen = (rest.x < least - max(span / 2, decade)) | (rest.x > most + max(2 * span, 3 * decade))
    if chosen.any():
        values, count = _picked(rest, chosen, np.abs(rest.x - most))
        default = all(str(value)[5:10] in ("01-01", "12-30", "12-31") for value in values)
        yield batch.finding(
            "placeholder" if default else "extreme", "warning", "error" if default else "unclear", values, count,
            message=f"{batch.holding(values, count)}; the plan saw only {spell(first)} to {spell(last)}",
            advice=_BLANK_IT if default else f"check it against the source; {ACCEPT}",
        )  # fmt: skip
