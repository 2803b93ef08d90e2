"""What the catalogue of quantities says of a value, as clues."""

from __future__ import annotations

import math

from amiss.checks.subject import Subject
from amiss.wording import figure

CLUES = "+impossible +impossible_by -possible -heavy_tailed"


def meaning(subject: Subject, value: float) -> tuple[dict[str, float], dict[str, str]]:
    """Whether what the column measures can take this value, and the clauses that say so."""
    if (measure := subject.measure) is None:
        return {}, {}
    below, above = value < measure.low and value != 0, value > measure.high
    limit = measure.low if below else measure.high
    reason = f"{measure.description} is never {'under' if below else 'over'} {figure(limit)}"
    if negative := value < 0 and measure.negative == "never":
        reason = f"{measure.noun} is never negative"
    impossible = below or above or negative
    ratio = abs(math.log(abs(value)) - math.log(abs(limit))) if impossible and value * limit > 0 else 1
    bounded = math.isfinite(measure.high) if value > subject.body.median else measure.low not in (0, -math.inf)
    clues = {
        "impossible": impossible,
        "impossible_by": impossible * min(ratio, 3),
        "possible": not impossible and (bounded or (value < 0 and measure.negative == "ordinary")),
        "heavy_tailed": measure.heavy_tailed and not impossible and value > subject.body.median,
    }
    return clues, {"impossible": reason, "impossible_by": reason, "possible": f"{measure.noun} can be that"}
