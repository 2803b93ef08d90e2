"""What the other cells of their rows say of some zeros."""

from __future__ import annotations

from collections.abc import Sequence

from amiss.checks.context import Context
from amiss.checks.evidence.markers import Marker, markers
from amiss.checks.evidence.witnesses import LOCKSTEP, among_placeholders, equal_pair, overlap, witnesses
from amiss.checks.placeholder.zeros.column import Zeros
from amiss.immutable import immutable
from amiss.tally import Mask
from amiss.wording import share


@immutable
class Company:
    """What the rest of their rows says of some zeros. A `marker` or an equal `pair` may account for them."""

    clues: dict[str, float]
    reasons: dict[str, str]
    related: tuple[str, ...]
    marker: Marker | None
    pair: tuple[str, ...]


def company_of(context: Context, zeros: Zeros, fellows: Sequence[tuple[Zeros, Mask]]) -> Company:
    subject, others, rows = zeros.subject, zeros.others, context.rows.holding(zeros.subject.name, zeros.values)
    related = [] if zeros.clues.get("signed") else witnesses(context, subject, rows, -1 if others.median > 0 else 1)
    twins = {one.column for one in related if one.strength > LOCKSTEP}
    shared = {other.subject.name: overlap(rows, theirs) * other.doubt for other, theirs in fellows}
    shared = {name: part for name, part in shared.items() if part and name != subject.name}
    related = [one for one in related if one.column not in shared]
    found = [one for one in markers(context, subject, rows) if one.column not in shared]
    marker, blank = (next((one for one in found if one.missing == missing), None) for missing in (False, True))
    pair = equal_pair(context, subject, rows) if zeros.share > 0.02 else None
    unmoved = max(related, key=lambda one: one.unmoved, default=None)
    fellow = max(shared.keys() - twins, key=lambda name: (shared[name], name), default="")
    placeheld, coded, in_common = among_placeholders(context, subject, rows)
    # That another amount is 0 too says nothing, and blanks keep to a region as real zeros do.
    other = marker and context.subjects[marker.column]
    few_levels = bool(other and len(other.body) <= 12)
    fit, trust = marker.fit if marker else 0, 1 - 0.7 * zeros.clues["often_zero"]
    clues = {
        "with_placeholders": placeheld,
        "with_false_zeros": shared.get(fellow, 0),
        "unmoved": unmoved.unmoved * trust * zeros.count / (zeros.count + 1) * (1 - zeros.share) ** 2 if unmoved else 0,
        "null_island": zeros.clues["position"]
        and any(other.clues["position"] for other, _ in fellows if shared.get(other.subject.name, 0) > 0.8),
        "unmoved_twin": bool(unmoved and unmoved.unmoved * trust > 0.8),
        "moved": max((one.moved for one in related), default=0),
        "explained": fit * few_levels,
        "clustered": fit * (1 - zeros.doubt) if other and not (few_levels or other.is_quantity) else 0,
        "with_blanks": blank.fit if blank else 0,
        "sums_up": bool(pair),
    }

    together = sum(int((rows & theirs).sum()) for other, theirs in fellows if other.subject.name == fellow)
    real = f"they are the rows where {marker}" if marker else f"in those rows {' equals '.join(pair or ())}"
    reasons = {
        "with_false_zeros": f"{fellow} is 0 too in {_of_them(together, rows)}",
        "with_placeholders": f"{coded} holds a placeholder in {_of_them(in_common, rows)}",
        "with_blanks": f"they are the rows where {blank}",
        "explained": real,
        "clustered": real,
        "sums_up": real,
    } | dict.fromkeys(
        ["unmoved", "unmoved_twin"], f"in those rows the usual link with {unmoved and unmoved.column} is broken"
    )
    witnessing = [fellow, coded * bool(placeheld), unmoved.column if clues["unmoved"] > 0.3 and unmoved else ""]
    return Company(clues, reasons, tuple(dict.fromkeys(filter(None, witnessing))), marker, pair or ())


def _of_them(count: int, rows: Mask) -> str:
    return "the same rows" if count == rows.sum() else f"{share(count / max(rows.sum(), 1))} of those rows"
