"""What an SPSS, Stata or SAS file declares about a column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from amiss.immutable import immutable
from amiss.tally import Value


@immutable
class Codebook:
    """One column's labels and missing codes. Codes are in the column's own type, or words such as ".a".

    Attributes
    ----------
    label
        The variable label: a longer name, or the question that was asked.
    missing, missing_ranges
        The codes that stand for missing. A range includes both ends, which may be infinite.
    """

    label: str | None = None
    value_labels: Mapping[Value, str] = field(default_factory=dict, hash=False)
    missing: tuple[Value, ...] = ()
    missing_ranges: tuple[tuple[float, float], ...] = ()
