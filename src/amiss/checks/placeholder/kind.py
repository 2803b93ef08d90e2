"""The kind that gathers every sort of stand-in for "missing"."""

from __future__ import annotations

from itertools import chain

from amiss.checks.kind import Kind, over_all
from amiss.checks.placeholder import codes, dates, declared, defaults, labels, words, zeros

KIND = Kind(
    name="placeholder",
    finds="values that stand for missing",
    propose={
        "missing": lambda context: chain(*(sort.propose(context) for sort in (declared, words, dates, codes))),
        "zeros": zeros.propose,
        "limits": lambda context: chain(labels.propose(context), defaults.propose(context)),
    },
    scope=over_all,
    headline="{what} look{s} like code for missing",
    action="flag",
    blanks=True,
    hides=True,
    quick_to_answer=True,
    urgency=2,
)
