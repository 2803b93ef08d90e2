"""A sum or product of columns: what it expects, how far rounding may put it off, and how it is written."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from amiss.formulas import spell_name
from amiss.immutable import immutable
from amiss.tally import Floats

_NOISE = 1e-13


@immutable
class Identity:
    """The `target` is the sum of its `terms`, each times its weight, plus `constant`.

    Or it is their product, each to the power of its weight, times `constant`.
    """

    target: str
    terms: Mapping[str, float]
    constant: float
    product: bool = False

    @property
    def columns(self) -> list[str]:
        return [self.target, *self.terms]

    def expect(self, values: Floats) -> Floats:
        """The target, given the values of the `columns`."""
        weights = np.array(list(self.terms.values()))[:, None]
        if self.product:
            product = self.constant * (values[1:] ** weights).prod(axis=0)
            return np.where(np.isinf(product), np.nan, product)
        return np.asarray(self.constant + (weights * values[1:]).sum(axis=0))

    def slopes(self, values: Floats) -> Floats:
        """How far the miss moves with each column, in each row."""
        weights = np.array(list(self.terms.values()))[:, None]
        slopes = weights * (
            np.nan_to_num(self.expect(values) / values[1:]) if self.product else np.ones_like(values[1:])
        )
        return np.vstack([-np.ones(values.shape[1]), slopes])

    def room(self, values: Floats, steps: Floats) -> Floats:
        """How far each row may miss, if its columns were rounded to these steps."""
        return np.asarray((np.abs(self.slopes(values)) * (steps[:, None] / 2 + _NOISE * np.abs(values))).sum(axis=0))

    def turned(self) -> Identity:
        """The same, solved for the one column that is the total of the others, if there is one."""
        rising = [name for name, weight in self.terms.items() if weight > 0]
        if len(self.terms) < 2 or len(rising) != 1 or self.terms[total := rising[0]] != 1:
            return self
        if self.product and (self.constant != 1 or min(self.terms.values()) < -1):
            return self
        terms = {self.target: 1.0} | {name: -weight for name, weight in self.terms.items() if name != total}
        return Identity(total, terms, self.constant if self.product else -self.constant, self.product)

    def text(self, order: list[str]) -> str:
        """The formula, with its terms in this order.

        >>> Identity("net", {"tax": -1, "pay": 1 / 12}, 5).text(["pay", "tax"])
        'net == pay / 12 - tax + 5'
        """
        terms = sorted(self.terms.items(), key=lambda term: (term[1] < 0, order.index(term[0])))
        if self.product:
            parts = [f" {'*' if power > 0 else '/'} {spell_name(name)}" * int(abs(power)) for name, power in terms]
            right = _times(self.constant, ("1" + "".join(parts)).removeprefix("1 * "))
        else:
            signed = [(weight, _times(abs(weight), spell_name(name))) for name, weight in terms]
            signed.insert(0 if terms[0][1] < 0 else len(signed), (self.constant, f"{abs(self.constant):.10g}"))
            right = "".join(f" {'+' if sign > 0 else '-'} {text}" for sign, text in signed if sign).removeprefix(" + ")
        return f"{spell_name(self.target)} == {right.strip()}"


def _times(factor: float, text: str) -> str:
    if len(f"{1 / factor:.10g}") < len(f"{factor:.10g}"):
        return f"{text} / {1 / factor:.10g}"
    return text if factor == 1 else f"{factor:.10g} * {text}".replace("* 1 /", "/")
