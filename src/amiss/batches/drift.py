"""Changes in a column as a whole: its type, and what has become much commoner or has gone."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.batches.column import ACCEPT, ASK, CHANCE, BatchColumn
from amiss.checks.evidence.shapes import Shape, shape_of
from amiss.findings import LISTED, Cause, Finding
from amiss.plans.baseline import is_calendar
from amiss.tally import Value
from amiss.wording import HOLDS, counted, listed, share, spell

_FEWEST = 5
_TURNS = 30  # changes from one row to the next, which chance would not repeat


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
            yield _commoner(column, "placeholder", value, count, rate, ASK, cause="error")


def _commoner(
    column: BatchColumn, kind: str, value: Value, count: int, rate: float, advice: str, cause: Cause = "unclear"
) -> Finding:
    was = f"{'at most ' * (rate == column.baseline.commonest)}{share(rate)}"
    return column.finding(
        kind, "warning", cause, [value], count, advice=advice,
        message=f"{column.holding([value], count)}; it was in {was} when the plan was made",
        evidence={"share": count / column.tally.rows, "baseline_share": rate},
    )  # fmt: skip


def piles(column: BatchColumn) -> Iterator[Finding]:
    """Values that have become far commoner than they were, or that fill the batch. A batch may well be of one day."""
    rest, measured = column.rest, bool(column.baseline.limits)
    if not len(rest) or rest.unlisted or rest.type == "date" or is_calendar(column.name):
        return
    counts = rest.counts * rest.exact
    for at in dict.fromkeys([int(counts.argmax()), *(np.flatnonzero(rest.x == 0).tolist() if measured else ())]):
        value, count = rest.decode(rest.values[at]), int(counts[at])
        usual, next_most = column.rate_of(value), np.delete(rest.counts, at).max(initial=0)
        coded = isinstance(value, int | float) and (shape_of(value) >= Shape.SHORT or (value == 0 and usual < 0.2))
        if frozen := not next_most and 2 * count >= column.body.n:
            others = (1 - usual / max(column.filled, usual, CHANCE)) * count / column.tally.rows
            # A few rows may all be of one site or one order, so a label needs more of them than a reading.
            grown = count >= _FEWEST * (1 if measured else 10) and _missed(column, others, CHANCE / 100)
        else:
            stands_out = count > next_most * (5 if len(rest) >= 10 else 20)
            grown = measured and count >= _FEWEST and (coded or stands_out) and column.jumped(count, max(usual, 0.015))
        if grown:
            kind = "placeholder" if coded else "stuck" if frozen else "spike"
            yield _commoner(column, kind, value, count, usual, f"it may be a default or a stuck reading: {ASK}")


def losses(column: BatchColumn) -> Iterator[Finding]:
    """Categories, or negatives, that so many rows would have held."""
    tally, baseline = column.tally, column.baseline
    if not column.body.n or tally.unlisted:
        return
    lost: dict[str, float] = {}
    absent = [pair for pair in column.rates(baseline.common).items() if tally.encode(pair[0]) not in tally.values]
    levelled = baseline.role in ("category", "flag") or (len(absent) <= 2 < len(tally) <= LISTED)
    if is_calendar(column.name):
        # A batch has a few of the months or years. Only one missing from among all the others is telling.
        inner = tally.type != "number" or (absent and tally.spans(np.array([absent[0][0]])).all())
        levelled = bool(inner) and len(absent) == 1 and len(baseline.common) > 3
        column = replace(column, baseline=replace(baseline, run=1))
    if levelled:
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


def reloaded(held: pl.DataFrame, column: BatchColumn, usual: float) -> Iterator[Finding]:
    """A batch that was loaded twice, in whole or in part, though its rows are so alike that each could repeat."""
    hashes = held.hash_rows().to_numpy()
    sizes, count = np.unique(hashes, return_counts=True)[1], 0
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))[::-1]
    # Where else the last turns occur. In many places they are a pattern, such as the design of an experiment.
    turns, echoes = hashes[starts], np.arange(_TURNS, len(starts) - _TURNS + 1)
    for back in range(_TURNS * bool(len(echoes))):
        echoes = echoes[turns[echoes + back] == turns[back]]
    if len(sizes) >= _TURNS and np.ptp(sizes) and (times := int(np.gcd.reduce(sizes))) > 1:
        count, message = len(hashes) - len(hashes) // times, f"every row occurs a multiple of {times} times"
    elif 0 < len(echoes) <= 2 and len(set(turns[:_TURNS])) > 3:
        same = turns[echoes[0] :][: echoes[0]] == turns[: min(echoes[0], len(turns) - echoes[0])]
        count = len(hashes) - int(starts[np.append(same, False).argmin() - 1])
        message = f"the last {count:,} rows repeat earlier ones, in the same order"
    if count > 1.1 * usual * len(hashes):
        yield column.finding(
            "duplicate", "warning", "error", (), count, message=message, headline="Rows were loaded twice",
            advice=f"look for a file that was appended twice: {ASK}",
        )  # fmt: skip
