"""Changes in a column as a whole: its type, and what has become much commoner or has gone."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from amiss.batches.column import ACCEPT, ASK, CHANCE, BatchColumn
from amiss.checks.evidence.shapes import Shape, shape_of
from amiss.findings import LISTED, Finding
from amiss.plans.baseline import is_calendar
from amiss.plans.typed_values import HOLDS
from amiss.tally import Value
from amiss.wording import counted, listed, share, spell

_FEWEST = 5


def changed_type(column: BatchColumn) -> Finding | None:
    """The finding for a column that no longer holds what it did."""
    tally, was = column.tally, column.baseline.type
    if column.baseline.role == "empty":
        return None
    if tally.n and tally.type != was and {tally.type, was} != {"date", "datetime"}:
        values, count, now = list(map(tally.decode, tally.values[:LISTED])), tally.n, HOLDS[tally.type]
    else:
        words = tally.words.keys() - dict(column.baseline.placeholders).keys()
        values, count, now = sorted(words), sum(tally.words[word] for word in words), "other text"
        if len(values) < 3 or count <= tally.n or len(column.baseline.placeholders) >= LISTED:
            return None
    such = f", such as {spell(values[0])}," if values else ""
    return column.finding(
        "out-of-range", "warning", "error", values, count, advice=ASK, cells=(), headline="The type has changed",
        message=f"the column held {HOLDS[was]}, and now holds {now}{such} in {counted(count, 'row')}",
    )  # fmt: skip


def rates(column: BatchColumn) -> Iterator[Finding]:
    """Blanks and known placeholders that have become much commoner."""
    tally, baseline = column.tally, column.baseline
    rows = counted(tally.rows, "row")
    known = [(value, rate, column.part([value]).count(tally)) for value, rate in baseline.placeholders]
    # Blanks may stand where placeholders did, as they do once a batch has been cleaned.
    expected = min(baseline.missing + sum(max(rate - count / max(tally.rows, 1), 0) for _, rate, count in known), 1)
    if tally.missing and ((warn := column.jumped(tally.missing, expected)) or not expected):
        usual = f"{share(baseline.missing)} were" if baseline.missing else "none was"
        yield column.finding(
            "placeholder", "warning" if warn else "note", "unclear", (), tally.missing,
            message=f"the cell is blank in {tally.missing:,} of {rows}; {usual} when the plan was made",
            advice=ASK, evidence={"share": tally.missing / tally.rows, "baseline_share": baseline.missing},
            blanks=True, headline=f"{counted(tally.missing, 'cell is', 'cells are')} blank",
        )  # fmt: skip
    for value, rate, count in known:
        if column.jumped(count, rate):
            yield _commoner(column, "placeholder", value, count, rate, f"it was in {share(rate)}", ASK)


def _commoner(column: BatchColumn, kind: str, value: Value, count: int, rate: float, was: str, advice: str) -> Finding:
    return column.finding(
        kind, "warning", "unclear" if advice != ASK else "error", [value], count, advice=advice,
        message=f"{column.holding([value], count)}; {was} when the plan was made",
        evidence={"share": count / column.tally.rows, "baseline_share": rate},
    )  # fmt: skip


def frozen(column: BatchColumn) -> Finding | None:
    """One value in every row of a column that used to vary. A batch may well be of one day."""
    rest, baseline = column.rest, column.baseline
    if len(rest) != 1 or rest.unlisted or rest.type == "date" or is_calendar(column.name) or 2 * rest.n < column.body.n:
        return None
    value = rest.decode(rest.values[0])
    usual = column.rates(baseline.common).get(value, baseline.commonest)
    others = 1 - baseline.missing - sum(dict(baseline.placeholders).values()) - (1 if usual is None else usual)
    # A few rows may all be of one site or one order, so a label needs more of them than a reading.
    fewest = _FEWEST if baseline.limits else 10 * _FEWEST
    if rest.n < fewest or not _missed(
        column, others * rest.n / (others + (usual or 0) or 1) / column.tally.rows, CHANCE / 100
    ):
        return None
    was = f"it was in {'at most ' * (value not in column.rates(baseline.common))}{share(usual or 0)}"
    kind = "placeholder" if _is_code(value) else "stuck"
    return _commoner(column, kind, value, rest.n, usual or 0, was, f"a sensor or a feed may have frozen: {ASK}")


def piles(column: BatchColumn) -> Iterator[Finding]:
    """Readings that have become far commoner than they were, while the others still vary."""
    rest, baseline = column.rest, column.baseline
    if not baseline.limits or baseline.commonest is None or len(rest) < 2 or is_calendar(column.name):
        return
    common = column.rates(baseline.common) | ({} if baseline.zeros is None else {0: baseline.zeros})
    counts = rest.counts * rest.exact
    for at in dict.fromkeys([int(counts.argmax()), *np.flatnonzero(rest.x == 0).tolist()]):
        value, count = rest.decode(rest.values[at]), int(counts[at])
        usual = common.get(value, baseline.commonest)
        coded = _is_code(value) or (value == 0 and usual < 0.2)
        stands_out = len(rest) >= 10 and count > 5 * np.delete(rest.counts, at).max()
        if count >= _FEWEST and (coded or stands_out) and column.jumped(count, max(usual, 0.015)):
            was = f"it was in {'at most ' * (value not in common)}{share(usual)}"
            advice = f"it may be a default or a stuck reading: {ASK}"
            yield _commoner(column, "placeholder" if coded else "spike", value, count, usual, was, advice)


def _is_code(value: Value) -> bool:
    return isinstance(value, int | float) and shape_of(value) >= Shape.SHORT


def losses(column: BatchColumn) -> Iterator[Finding]:
    """Categories, or negatives, that so many rows would have held."""
    tally, baseline = column.tally, column.baseline
    if not column.body.n or tally.unlisted:
        return
    lost: dict[str, float] = {}
    absent = [(value, rate) for value, rate in baseline.common if not column.part([value])]
    levelled = baseline.role in ("category", "flag") or (
        (baseline.commonest or 0) < 0.01 and len(baseline.common) > 1 and len(tally) <= LISTED and baseline.steady
    )
    # A batch has a few of the months or years. Only one missing from among them all is telling.
    if levelled and (not is_calendar(column.name) or len(absent) == 1 < len(baseline.common) - 2 >= len(tally) - 3):
        # Each level gets its share of the chance, so that many rare ones do not add up to an alarm.
        lost = {spell(value): rate for value, rate in absent if _missed(column, rate, CHANCE * rate)}
    if baseline.negatives and tally.x[0] >= 0 and _missed(column, baseline.negatives, CHANCE):
        lost = {"a negative value": baseline.negatives}
    if lost:
        named, rate = listed(list(lost), most=3, word="or"), min(sum(lost.values()), 1)
        yield column.finding(
            "out-of-range", "warning", "unclear", (), 0, headline=f"No row holds {named}",
            message=f"none of {counted(tally.rows, 'row')} holds {named}; {share(rate)} did when the plan was made",
            advice=f"look for a filter or a feed that has dropped those rows; {ACCEPT}",
            evidence={"baseline_share": rate, "expected_rows": round(rate * tally.rows)},
        )  # fmt: skip


def _missed(column: BatchColumn, rate: float, chance: float) -> bool:
    """Whether it is under `chance` that all the rows of some sort would fall to the plan, and none to the batch."""
    rows, seen = column.tally.rows / column.baseline.run, max(column.seen, 1) / column.baseline.run
    return rate > 0 and rate * seen * math.log1p(rows / seen) > -math.log(chance)
