"""One column of a new batch beside its baseline: what the checks of a batch share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from amiss.cells import Cells
from amiss.findings import LISTED, Cause, Finding, Level
from amiss.plans.baseline import Baseline
from amiss.plans.parts import Part
from amiss.plans.typed_values import alike
from amiss.tally import Tally, Value
from amiss.wording import counted, listed, spell

ASK = "ask what changed at the source"
ACCEPT = "if it is right, run `amiss plan` on data that includes it"


def jumped(count: int, rows: int, rate: float, seen: int) -> bool:
    """Whether `count` of `rows` is far more than a rate, measured on `seen` rows, can explain.

    Real rates wobble from batch to batch more than chance alone would make them. So the odds may first
    double, as long as three quarters of the other rows remain; then the count must still be a one-in-a-thousand
    surprise by Chernoff's bound.

    >>> jumped(1, 1, 0.01, 1000), jumped(60, 400, 0.08, 1000), jumped(130, 400, 0.08, 1000)
    (False, False, True)
    """
    allowed = min(2 * rate / (1 + rate), 1 - 0.75 * (1 - rate))
    allowed += (1 - allowed) * min(0.01 + 3 / max(seen, 1), 0.5)
    found = count / max(rows, 1)
    if found <= allowed:
        return False
    rest = (1 - found) * math.log((1 - found) / (1 - allowed)) if found < 1 else 0
    return rows * (found * math.log(found / allowed) + rest) > math.log(1000)


@dataclass(frozen=True)
class Batch:
    """One column of a batch, with its baseline and the number of rows behind that.

    `treated` are the cells that the plan changes or drops.
    """

    name: str
    tally: Tally
    baseline: Baseline
    seen: int
    treated: Sequence[Cells] = ()

    def finding(
        self, kind: str, level: Level, cause: Cause, values: Sequence[Value], count: int, **details: Any
    ) -> Finding:
        details.setdefault("cells", (Cells(self.name, tuple(values)),) if values else ())
        shown = tuple(values[:LISTED])
        return Finding(kind=kind, level=level, cause=cause, column=self.name, values=shown, count=count, **details)

    def holding(self, values: Sequence[Value], count: int) -> str:
        """Open a message: "-999 is in 3 of 400 rows"."""
        verb = "is" if len(values) == 1 else "are"
        spelled = listed(list(map(spell, values[:LISTED])), most=3) if len(values) <= LISTED else ""
        subject = spelled or (f"{len(values):,} values, such as {spell(values[0])}," if values else "rare values")
        return f"{subject} {verb} in {count:,} of {counted(self.tally.rows, 'row')}"

    def jumped(self, count: int, rate: float) -> bool:
        return jumped(count, self.tally.rows, rate, self.seen)

    @cached_property
    def seen_range(self) -> tuple[float, float, float] | None:
        """The least, the middle and the greatest number of the baseline."""
        values = self.baseline.spread or self.baseline.categories
        numbers = sorted(float(value) for value in values if isinstance(value, int | float))
        return (numbers[0], numbers[len(numbers) // 2], numbers[-1]) if numbers else None

    @property
    def body(self) -> Tally:
        """The finite values, without the known placeholders."""
        body = self._without(list(dict(self.baseline.placeholders)), [])
        return body.take(np.isfinite(body.x)) if body.type == "number" else body

    def unaccounted(self, covered: Sequence[Cells], conditional: Sequence[Cells]) -> Tally:
        """The tally without the `covered` cells, and without what the baseline knows to be odd.

        A far placeholder that the plan treats only in some rows stays in, since the other rows are news.
        """
        least, _, most = self.seen_range or (-math.inf, 0, math.inf)
        numbers = (value for case in conditional for value in case.values if isinstance(value, int | float))
        far = {value for value in numbers if not least <= value <= most}
        odd = [value for value in dict(self.baseline.placeholders) if value not in far]
        return self._without([*odd, *self.baseline.known], covered)

    def _without(self, values: Sequence[Value], cases: Sequence[Cells]) -> Tally:
        named = [Cells(self.name, alike(values, self.tally.type))] if values else []
        return Part.of(self.tally, [*cases, *named]).removed_from(self.tally)
