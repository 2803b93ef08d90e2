"""What the column to be predicted changes: flagged rows may be the very thing that is looked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from amiss.checks.subject import Subject
from amiss.engines import matches
from amiss.engines.plain import as_numbers
from amiss.files import nameless
from amiss.findings import Finding
from amiss.stats.counts import surprise
from amiss.tally import Mask
from amiss.wording import share, spell

_LEAST_LIFT = 2
_MOST_CLASSES = 20


def weighed(findings: Iterable[Finding], target: Subject, held: pl.DataFrame) -> list[Finding]:
    """Rewrite findings in the light of the target."""
    classes = _outcomes(target, held)
    return [_weigh(finding, target.name, classes, held) for finding in findings]


def _outcomes(target: Subject, held: pl.DataFrame) -> dict[str, Mask]:
    """The outcomes that flagged rows might be enriched in: each minority class, or a number's top tenth."""
    tally, column = target.body, nameless(held[target.name])
    if len(tally) < 2:
        return {}
    if len(tally) <= _MOST_CLASSES:
        values = [tally.decode(value) for value in np.delete(tally.values, tally.counts.argmax())]
        return {f"{target.name} = {spell(value)}": (column == value).fill_null(False).to_numpy() for value in values}
    if not target.is_quantity:
        return {}
    cut = float(tally.quantile(0.9))
    numbers = as_numbers(column)
    return {f"{target.name} above {spell(cut)}": (numbers > cut) & (numbers <= tally.x[-1])}


def _weigh(finding: Finding, target: str, classes: dict[str, Mask], held: pl.DataFrame) -> Finding:
    if finding.column == target:
        if finding.kind == "placeholder":
            return replace(finding, advice="these rows have no usable target: recover it; do not fill it in")
        if finding.kind == "extreme" and finding.cause != "error":
            return replace(
                finding, advice="check the source, and keep them: a model must see how large its target gets"
            )
        return finding
    if not finding.cells:
        return finding
    known = nameless(held[target]).is_not_null().to_numpy()
    rows = matches(held, finding.cells) & known
    count = int(rows.sum())
    for name, outcome in classes.items():
        base, hits = outcome.sum() / max(known.sum(), 1), int((outcome & rows).sum())
        if hits >= 3 and hits / count >= _LEAST_LIFT * base and surprise(hits, count, base) > 3.3:
            lift = hits / count / base
            return replace(
                finding, cause="signal", blankable=False, related=(*finding.related, target),
                evidence={**finding.evidence, "lift": round(float(lift), 2)},
                message=f"{finding.message}; {share(hits / count)} of these rows have {name}, "
                f"{lift:.1f} times the usual rate",
                advice="keep these rows and study them: they carry signal that a filter would delete"
                + ("; add an indicator for the value" if finding.kind == "placeholder" else ""),
            )  # fmt: skip
    return finding
