"""What a plan says that its columns measure."""

from __future__ import annotations

import math
from collections.abc import Mapping

from amiss.errors import inside
from amiss.knowledge.quantities import Measure, Quantity, Unit, measure_named
from amiss.plans.contents import Contents
from amiss.plans.entries import OwnQuantity
from amiss.tally import Tally


def measures(plan: Contents, tallies: Mapping[str, Tally]) -> dict[str, Measure | None]:
    """The measure of each column of numbers that the plan names. "unknown" gives None."""
    found: dict[str, Measure | None] = {}
    for name, said in plan.quantities.items():
        if name in tallies and tallies[name].type == "number":
            with inside(f"[quantities] {name!r}"):
                if isinstance(said, OwnQuantity):
                    found[name] = measure_named(said.name, tallies[name], own=[_quantity(said)])
                else:
                    found[name] = None if said == "unknown" else measure_named(said, tallies[name])
    return found


def _quantity(own: OwnQuantity) -> Quantity:
    low, high = -math.inf if own.min is None else own.min, math.inf if own.max is None else own.max
    can_be_zero = low <= 0 <= high if own.zero is None else own.zero
    units = (Unit("", possible=(low, high)),)
    return Quantity(
        own.name, "ordinary" if can_be_zero else "never", "never" if low >= 0 else "ordinary", units, own.name
    )
