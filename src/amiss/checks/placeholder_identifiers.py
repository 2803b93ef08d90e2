"""One value that repeats in a column of otherwise unique labels: customer 0, or test@example.com."""

from __future__ import annotations

import numpy as np

from amiss.checks.advice import FLAG_ONLY
from amiss.checks.subject import Subject
from amiss.wording import spell

_FEWEST_REPEATS = 10


def find(subject: Subject) -> None:
    tally = subject.rest
    if subject.role not in ("identifier", "category") or tally.distinct < 50 or not len(tally):
        return
    counts = np.where(tally.exact, tally.counts, 1)
    top = int(counts.argmax())
    count, runner_up = int(counts[top]), int(np.delete(counts, top).max(initial=max(tally.ceiling, 1)))
    if count < _FEWEST_REPEATS * runner_up or tally.distinct < 0.95 * (tally.n - count):
        return
    value = subject.value(top)
    if isinstance(value, str) and any(" " in text for text in tally.values[:: len(tally) // 20 + 1]):
        return  # among names or remarks, one can be honestly common
    subject.report(
        "placeholder", "warning", "error", [value], count=count,
        message=f"{spell(value)} {subject.fills(count)}, though nearly every other value occurs once; "
        "it looks like a default",
        advice=FLAG_ONLY,
    )  # fmt: skip
    subject.set_aside([top])
