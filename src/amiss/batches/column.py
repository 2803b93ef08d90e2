"""One column of a new batch beside its baseline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from amiss.cells import Cells
from amiss.findings import LISTED, Cause, Finding, Level
from amiss.immutable import immutable
from amiss.parts import Part
from amiss.plans.baseline import Baseline
from amiss.plans.typed_values import alike
from amiss.tally import Tally, Value
from amiss.wording import counted, spell, spell_all

ASK = "ask what changed at the source"
ACCEPT = "if it is right, run `amiss plan` on data that includes it"
CHANCE = 1e-3


def jumped(count: float, rows: float, rate: float, seen: float, slack: float = 0.01) -> bool:
    """Whether `count` of `rows` is far more than a rate, measured on `seen` rows, can explain.

    Real rates wobble from batch to batch more than chance alone would make them. So the odds may first double, as
    long as three quarters of the other rows remain, and the rate rise by `slack`; then the count must still be a
    one-in-a-thousand surprise by Chernoff's bound.

    >>> jumped(1, 1, 0.01, 1000), jumped(60, 400, 0.08, 1000), jumped(130, 400, 0.08, 1000)
    (False, False, True)
    """
    allowed = min(2 * rate / (1 + rate), 1 - 0.75 * (1 - rate))
    allowed += (1 - allowed) * min(slack + 3 / max(seen, 1), 0.5)
    found = count / rows if rows else 0
    if found <= allowed:
        return False
    rest = (1 - found) * math.log((1 - found) / (1 - allowed)) if found < 1 else 0
    return rows * (found * math.log(found / allowed) + rest) > -math.log(CHANCE)


@immutable
class BatchColumn:
    """One column of a batch, with its baseline and the number of rows behind that.

    `covered` are the cells that the plan has decided on, and `treated` those of them that it changes or drops.
    """

    name: str
    tally: Tally
    baseline: Baseline
    seen: int
    covered: Sequence[Cells] = ()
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
        spelled = spell_all(values, most=3) if len(values) <= LISTED else ""
        subject = spelled or (f"{len(values):,} values, such as {spell(values[0])}," if values else "rare values")
        return f"{subject} {verb} in {count:,} of {counted(self.tally.rows, 'row')}"

    def jumped(self, count: int, rate: float, slack: float = 0.01) -> bool:
        """A run of rows that share their value counts as one."""
        run = self.baseline.run
        return jumped(count / run, self.tally.rows / run, rate, self.seen / run, slack)

    def part(self, values: Sequence[Value]) -> Part:
        typed = alike(values, self.tally.type)
        return Part.of(self.tally, [Cells(self.name, typed)] if typed else [])

    def rates(self, pairs: Sequence[tuple[Value, float]]) -> dict[Value, float]:
        """Rates from the baseline, under their values as this batch types them."""
        return {typed: rate for value, rate in pairs for typed in alike([value], self.tally.type)}

    def rate_of(self, value: Value) -> float:
        """The most that the baseline allows for one value's rate. It is 1 where the baseline does not say."""
        baseline = self.baseline
        unlisted = baseline.zeros if value == 0 and baseline.zeros is not None else baseline.commonest
        return self.rates(baseline.common).get(value, 1 if unlisted is None else unlisted)

    @property
    def filled(self) -> float:
        """The rate of ordinary values in the baseline."""
        return 1 - self.baseline.missing - sum(dict(self.baseline.placeholders).values())

    @cached_property
    def body(self) -> Tally:
        """The finite values, without the known placeholders."""
        body = self.part(list(dict(self.baseline.placeholders))).removed_from(self.tally)
        return body.take(np.isfinite(body.x)) if body.type == "number" else body

    @cached_property
    def accounted(self) -> tuple[Cells, ...]:
        """The cells that the plan covers in every row, and those that the baseline knows to be odd.

        A far placeholder that the plan treats only in some rows is not among them, since the other rows are news.
        """
        ends = [value for value in self.baseline.spread or self.baseline.categories if isinstance(value, int | float)]
        numbers = (value for case in self.covered for value in case.values if isinstance(value, int | float))
        far = {value for value in numbers if ends and not min(ends) <= value <= max(ends)}
        odd = [value for value in dict(self.baseline.placeholders) if value not in far]
        named = alike([*odd, *self.baseline.known], self.tally.type)
        return (*filter(is_plain, self.covered), *([Cells(self.name, named)] if named else []))

    @cached_property
    def rest(self) -> Tally:
        """All that is not accounted for."""
        return Part.of(self.tally, self.accounted).removed_from(self.tally)


def is_plain(case: Cells) -> bool:
    """Whether a column's tally is enough to tell which cells these are."""
    return all(condition.column == case.column and not condition.breaks for condition in case.where)
