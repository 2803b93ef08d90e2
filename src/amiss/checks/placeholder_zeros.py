"""Tell a 0 that means "not measured" from one that means "none"."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from amiss.checks.advice import treat_as_missing
from amiss.checks.others import Others
from amiss.checks.roles import name_words
from amiss.checks.shapes import is_years
from amiss.checks.subject import Subject
from amiss.tally import Mask, Tally
from amiss.wording import listed, share

# Where the lowest other values start, as a share of their median. Above the first, 0 is impossible on its
# face (a blood pressure); below the second, values run down to it (rain); between, other columns decide.
_FAR = 0.36
_FADING = 0.08
_LOG_WORDS = frozenset({"log", "ln"})  # there, 0 often stands for the logarithm of a real zero
_LOCKSTEP = 0.98  # a rank correlation


@dataclass(frozen=True)
class _Zeros:
    subject: Subject
    index: int
    count: int
    others: Tally
    start: float
    hole: float  # how many rows would lie between 0 and the lowest others, if those went on as thickly

    @property
    def share(self) -> float:
        return self.count / (self.count + self.others.n)


def find(subjects: Sequence[Subject], others: Others) -> None:
    """Judge the zeros of every column, the plainest cases first, since each false zero can give away another."""
    undecided, plain = [], []
    for zeros in filter(None, map(_measure, subjects)):
        if _impossible(zeros, others):
            plain.append((zeros.subject, len(zeros.subject.findings)))
            _report_false(zeros, "", (), blankable=not name_words(zeros.subject.name) & _LOG_WORDS)
        elif zeros.subject.is_quantity:
            undecided.append(zeros)
    waiting = [zeros for zeros in undecided if not _report_real(zeros, others)]
    for zeros in 2 * waiting:
        if 0 in zeros.subject.rest.x[[0, -1]]:
            _weigh(zeros, others)
    for subject, place in plain:  # only now is it known where else those rows hold placeholders
        sharing = others.sharing_placeholders(subject, others.holding(subject, [0]))
        subject.findings[place] = replace(subject.findings[place], related=tuple(sharing[:3]))


def _measure(subject: Subject) -> _Zeros | None:
    tally = subject.rest
    if tally.type != "number" or len(tally) < 4 or 0 not in (tally.x[0], tally.x[-1]):
        return None
    index = 0 if tally.x[0] == 0 else len(tally) - 1
    rest = tally.take(slice(1, None) if index == 0 else slice(-1))
    sizes = Tally(np.abs(rest.x[:: -1 if index else 1]), rest.counts[:: -1 if index else 1])
    # A few stray small values are skipped: they are faults of their own, not a body reaching zero.
    skipped = sizes.n // 60
    window = max(min(sizes.n // 4, 5), sizes.n // 20, 1)
    low, further = sizes.ranked([skipped, skipped + window])
    step = float(np.diff(sizes.x[:12]).min())
    hole = window * (low - step) / max(further - low, step)
    detached = sizes.x[0] > 2.5 * np.median(np.diff(sizes.x[:8]))
    if not detached and tally.counts[index] < 3 * sizes.counts[:3].max() + 3:
        hole = 0  # just the last step of a thinning tail
    return _Zeros(subject, index, int(tally.counts[index]), rest, float(low / sizes.median), float(hole))


def _impossible(zeros: _Zeros, others: Others) -> bool:
    """Whether the other values are a tight, varied body that ends long before zero."""
    rest = zeros.others
    middle, lowest = abs(rest.median), np.abs(rest.x).min()
    # Many zeros, or few distinct values, are more often a real "none", so they must lie further off.
    far = _FAR + 0.1 * (zeros.share >= 0.3 or len(rest) < 25)
    if rest.n < 8 or zeros.start < far or np.abs(rest.quantile([0.004, 0.996])).min() < middle / 4.5:
        return False
    spread = float(np.ptp(rest.quantile([0.05, 0.95]))) / middle
    if is_years(rest) or (spread < 0.1 and len(rest) >= 10 and rest.counts.max() < 0.3 * rest.n):
        return True
    if len(rest) < 8 or rest.counts.max() > 0.4 * rest.n or zeros.hole < 12:
        return zeros.subject.role == "category" and zeros.start > 0.9 and middle >= 1000
    if lowest < middle / (4 if zeros.count < 5 else 6) and (zeros.count < 5 or spread > 0.6):
        return False  # some values already reach most of the way
    if zeros.share > 0.6 and (spread > 0.55 or lowest < middle / 3 or len(rest) < 25):
        return False
    if spread > (0.6 if rest.n < 25 else 2.5):  # a wide range above a minimum is a price, and some things are free
        return False
    return zeros.count < 3 or others.explanation(zeros.subject, others.holding(zeros.subject, [0])) is None


def _report_real(zeros: _Zeros, others: Others) -> bool:
    """Note a large pile of zeros that another column accounts for, and say whether there was one."""
    subject = zeros.subject
    unremarkable = (zeros.start < _FADING or zeros.hole < 4) and (subject.role == "count" or zeros.share < 0.05)
    if zeros.count < 5 or len(zeros.others) < 8 or unremarkable:
        return False
    rows = others.holding(subject, [0])
    related: tuple[str, ...]
    if marker := others.explanation(subject, rows):
        reason, related = f"they are the rows where {marker}", (marker.condition.column,)
    elif pair := others.equal_pair(subject, rows):
        reason, related = f"in those rows {pair[0]} equals {pair[1]}", pair
    else:
        return False
    if zeros.share >= 0.05:
        subject.report(
            "spike", "note", "genuine", [subject.value(zeros.index)], count=zeros.count, related=related,
            message=f"the zeros ({share(zeros.share)} of values) look real: {reason}",
            advice="keep them; consider modelling whether there is an amount apart from how large it is",
        )  # fmt: skip
    subject.set_aside([zeros.index])
    return True


def _weigh(zeros: _Zeros, others: Others) -> None:
    """Let the other columns decide on zeros that the body fades towards but does not rule out."""
    subject, rest = zeros.subject, zeros.others
    if zeros.count < 2 or len(rest) < 15 or rest.n < 30 or rest.counts.max() > 0.4 * rest.n:
        return
    if zeros.start < _FADING or zeros.hole < 4:
        _among_small_values(zeros, others)
        return
    rows = others.holding(subject, [0])
    clear = np.abs(rest.x).min() > _FADING / 2 * abs(rest.median) and zeros.start > 2 * _FADING
    least = 0.85 if zeros.start > 2 * _FADING else _LOCKSTEP
    if sharing := others.sharing_placeholders(subject, rows):
        _report_false(zeros, f", and the same rows hold placeholders in {listed(sharing, most=2)}", sharing[:3])
    elif zeros.share < 0.5 and (relative := _broken_relation(subject, rows, others, least)):
        _report_false(zeros, f", and in those rows the usual link with {relative} is broken", [relative])
    elif zeros.share < 0.01 and zeros.count >= 3 and zeros.hole >= 30 * zeros.count**0.5 and clear:
        _report_false(zeros, "", (), blankable=False)


def _among_small_values(zeros: _Zeros, others: Others) -> None:
    """Where values run down to zero, only a column that moves in lockstep can show a pile of zeros to be false."""
    piled = zeros.count >= max(8, 2 * int(zeros.others.counts[:: -1 if zeros.index else 1][:3].max()))
    if piled and zeros.share <= 0.2 and zeros.subject.role == "measure":
        rows = others.holding(zeros.subject, [0])
        relative = _broken_relation(zeros.subject, rows, others, _LOCKSTEP)
        if relative and not others.explanation(zeros.subject, rows):
            reason = f", and in those rows the usual link with {relative} is broken"
            _report_false(zeros, reason, [relative], blankable=False)


def _broken_relation(subject: Subject, rows: Mask, others: Others, least: float) -> str | None:
    """A column that this one follows closely, and that is nowhere near its own end in these rows."""
    for other, correlation in others.relatives(subject, ~rows, least=least):
        theirs = others.honest_numbers(other) * np.sign(correlation * subject.rest.mean)
        inside, outside = theirs[rows & ~np.isnan(theirs)], theirs[~rows & ~np.isnan(theirs)]
        if len(inside) and np.median(inside) > np.quantile(outside, 0.3):
            return other.name
    return None


def _report_false(zeros: _Zeros, reason: str, related: Sequence[str], *, blankable: bool = True) -> None:
    subject = zeros.subject
    subject.report(
        "placeholder", "warning", "error" if blankable else "unclear", [subject.value(zeros.index)],
        count=zeros.count, blankable=blankable, related=tuple(related),
        message=f"0 {subject.fills(zeros.count)}; {subject.others_lie(zeros.others)}{reason}",
        advice=treat_as_missing("0") if blankable else "check whether 0 can be real here; if not, treat it as missing",
        evidence={"nearest_other_value": zeros.others.decode(zeros.others.values[-1 if zeros.index else 0])},
    )  # fmt: skip
    subject.set_aside([zeros.index], placeholder=True)
