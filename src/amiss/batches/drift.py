"""Changes in a column as a whole: its type, and its rates of blanks and known placeholders."""

from __future__ import annotations

from collections.abc import Iterator

from amiss.batches.column import ASK, Batch
from amiss.findings import LISTED, Finding
from amiss.plans.baseline import count_of
from amiss.plans.typed_values import HOLDS, alike
from amiss.wording import counted, share, spell


def changed_type(batch: Batch) -> Finding | None:
    """The finding for a column that no longer holds what it did."""
    tally, was = batch.tally, batch.baseline.type
    if batch.baseline.role == "empty":
        return None
    if tally.n and tally.type != was and {tally.type, was} != {"date", "datetime"}:
        values, count, now = list(map(tally.decode, tally.values[:LISTED])), tally.n, HOLDS[tally.type]
    else:
        words = tally.words.keys() - dict(batch.baseline.placeholders).keys()
        values, count, now = sorted(words), sum(tally.words[word] for word in words), "other text"
        if len(values) < 3 or count <= tally.n or len(batch.baseline.placeholders) >= LISTED:
            return None
    such = f", such as {spell(values[0])}," if values else ""
    message = f"the column held {HOLDS[was]}, and now holds {now}{such} in {counted(count, 'row')}"
    return batch.finding("out-of-range", "warning", "error", values, count, message=message, advice=ASK, cells=())


def rates(batch: Batch) -> Iterator[Finding]:
    """Blanks and known placeholders that have become much commoner."""
    tally, baseline = batch.tally, batch.baseline
    rows = counted(tally.rows, "row")
    known = [
        (value, rate, sum(count_of(tally, typed) for typed in alike([value], tally.type)))
        for value, rate in baseline.placeholders
    ]
    # Blanks may stand where placeholders did, as they do once a batch has been cleaned.
    expected = min(baseline.missing + sum(max(rate - count / max(tally.rows, 1), 0) for _, rate, count in known), 1)
    if tally.missing and ((warn := batch.jumped(tally.missing, expected)) or not expected):
        usual = f"{share(baseline.missing)} were" if baseline.missing else "none was"
        yield batch.finding(
            "placeholder", "warning" if warn else "note", "unclear", (), tally.missing,
            message=f"the cell is blank in {tally.missing:,} of {rows}; {usual} when the plan was made",
            advice=ASK, evidence={"share": tally.missing / tally.rows, "baseline_share": baseline.missing},
            blanks=True, headline=f"{counted(tally.missing, 'cell is', 'cells are')} blank",
        )  # fmt: skip
    for value, rate, count in known:
        if batch.jumped(count, rate):
            yield batch.finding(
                "placeholder", "warning", "error", [value], count,
                message=f"{batch.holding([value], count)}; it was in {share(rate)} when the plan was made",
                advice=ASK, evidence={"share": count / tally.rows, "baseline_share": rate},
            )  # fmt: skip
