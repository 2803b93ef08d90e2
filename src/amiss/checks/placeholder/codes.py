"""Numeric codes for "missing" at the ends of a column: -1, -999, 97/98/99, 9 after a short scale, a type's limit."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.evidence import meaning
from amiss.checks.evidence.shapes import Shape, ending_in_nine, is_nines, shape_of
from amiss.checks.evidence.witnesses import witnesses
from amiss.checks.roles import is_whole
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.stats.tails import Gap, Side, measure_gap
from amiss.tally import Tally
from amiss.wording import listed, spell_all

TOPIC = Topic.of(
    "code",
    shape="+long +short +nines +whole_column +whole_among_fractions -ending_in_nine -slipped_sign -round_amounts",
    gap="+unlikely +leap +places +only_negative +unbroken -signed -about_zero -lone_value -holes -adjacent",
    pile="+rows +above_edge +cliff -thinning -balanced -ordinary -in_use",
    siblings="+fellows +coded_table -level_elsewhere",
    rows="+unmoved -moved",
    names="+impossible +impossible_by",
)
_LONGEST_BLOCK = 6


@immutable
class _EndCodes:
    """Some code-like values at one end, and the values inside them."""

    subject: Subject
    side: Side
    codes: Tally
    core: Tally

    @property
    def step(self) -> float:
        """How far apart the core's outer values are."""
        outer = self.core.x[:: -self.side][:9]
        return float(np.median(np.abs(np.diff(outer)))) if len(outer) > 1 else 1.0

    @property
    def places(self) -> float:
        """The gap in those steps."""
        return float(abs(self.codes.x[:: self.side][0] - self.core.x[:: -self.side][0])) / self.step


def propose(context: Context) -> Iterator[Candidate]:
    numeric = [one for one in context.subjects.values() if one.tally.type == "number" and one.role != "date"]
    blocks = [block for subject in numeric for block in _blocks(subject)]
    users = defaultdict[float, set[str]](set)
    for block in blocks:
        for code in block.codes.x.tolist() if not len(block.core) or block.places >= 2 or block.side < 0 else ():
            users[code].add(block.subject.name)
    coded = set().union(*users.values())
    scales = Counter(level for one in numeric for level in _levels_in_use(one.rest))
    for block in blocks:
        fellows = max((users[code] - {block.subject.name} for code in block.codes.x.tolist()), key=len)
        inner = float(block.codes.x[:: block.side][0])
        elsewhere = scales[inner] - (inner in _levels_in_use(block.subject.rest))
        yield _candidate(context, block, sorted(fellows), coded, elsewhere / (elsewhere + len(fellows) / 4 + 1))


def _levels_in_use(tally: Tally) -> list[float]:
    """The values of a short scale that has no gap in it, and no cliff before either end."""
    if not 3 <= len(tally) <= 12 or (np.diff(tally.x) != 1).any():
        return []
    return tally.x.tolist() if (8 * (tally.counts[[0, -1]] + 1) > tally.counts[[1, -2]]).all() else []


def _blocks(subject: Subject) -> list[_EndCodes]:
    """Peel both ends inwards, a run of code-like values at a time."""
    core, blocks = subject.rest, []
    if len(core) == 1 and core.n >= 5 and shape_of(core.x[0]) >= Shape.SHORT:
        return [_EndCodes(subject, 1, core, core.take(slice(0)))]
    side: Side
    for side in (-1, 1):
        while size := _outer_codes(core, side):
            gap = Gap(side, size)
            blocks.append(_EndCodes(subject, side, core.take(gap.outside), core := core.take(gap.inside)))
    # The codes at one end are no part of what those at the other stand apart from.
    return [replace(one, core=one.core.take(one.core.x <= core.x[-1])) if one.side < 0 else one for one in blocks]


def _outer_codes(tally: Tally, side: Side) -> int:
    """How many of the outermost entries look like codes, and are cut off by a gap, a cliff or their sign."""
    x, counts = tally.x[::-side][: _LONGEST_BLOCK + 1].tolist(), tally.counts[::-side]
    run = next((i for i, value in enumerate(x[:-1]) if not shape_of(value) or (value < 0) != (side < 0)), len(x) - 1)
    if run < 1 or (shape_of(x[0]) == Shape.DIGIT and counts[:run].sum() < 3 and not is_whole(tally)):
        return 0
    if side < 0 and x[0] < -50 and (long := next((i for i in range(1, run) if x[i] > x[i - 1] / 5), 0)):
        return long  # -1 is judged apart from -9999, which would speak for both
    if side < 0 and x[run] >= 0:  # all the negatives, unless the inner ones mirror the rest of a scale about zero
        mirrored = sum(-value <= tally.x[-1] <= 5 for value in x[:run])
        in_use = counts[:run].sum() > 0.05 * tally.n and tally.x[-1] == -x[0]
        return run - mirrored or (0 if in_use else run)
    far_end = float(tally.x[::side][0])
    step = float(np.median(np.abs(np.diff(tally.x[::-side][run : run + 9])))) if len(tally) > run + 1 else 1
    widths = [abs(x[i] - x[i + 1]) for i in range(run)]
    gaps = [(width >= 2 * step) * width / (abs(x[i + 1] - far_end) + step) for i, width in enumerate(widths)]
    cliffs = [counts[i + 1] / counts[: i + 1].sum() for i in range(run)]
    if max(gaps) and not (len(tally) > 30 and widths[int(np.argmax(gaps))] <= 4 and run > 2):
        return int(np.argmax(gaps)) + 1
    return int(np.argmax(cliffs)) + 1 if max(cliffs) >= 15 and side > 0 else 0


def _candidate(
    context: Context, block: _EndCodes, fellows: Sequence[str], coded: Collection[str], level_elsewhere: float
) -> Candidate:
    subject, codes, core = block.subject, block.codes, block.core
    values, shape = codes.commonest(), max(map(shape_of, codes.x.tolist()))
    inner = float(codes.x[:: block.side][0])
    clues, reasons = meaning.meaning(subject, inner)
    clues |= {
        "long": shape == Shape.LONG,
        "short": shape == Shape.SHORT and abs(inner) > 10,
        "nines": any(map(is_nines, codes.x.tolist())),
        "rows": math.log(codes.n),
        "fellows": math.log1p(len(fellows)),
        "level_elsewhere": level_elsewhere,
        "lone_value": len(core) == 1,
        "whole_column": not len(core),
        "coded_table": math.log1p(len(coded) - (subject.name in coded)),
    }
    if len(core):
        clues |= _detachment(block)
        related = witnesses(context, subject, context.rows.holding(subject.name, values), block.side)
        related = [one for one in related if one.column not in coded]
        clues |= {key: max((getattr(one, key) for one in related), default=0) for key in ("unmoved", "moved")}
    reasons["fellows"] = f"the same code stands apart in {listed(fellows, most=2)}"
    finding = subject.finding(
        "placeholder", "error", values, count=codes.n, related=tuple(fellows[:3]),
        message=f"{phrases.filling(values, codes.n, subject.tally.rows)}; "
        + (phrases.lying(core) if len(core) else "the column holds only this, which looks like a code"),
        advice=phrases.treat_as_missing(spell_all(values)),
        evidence={"nearest_other_value": core.ends[block.side > 0]} if len(core) else {},
    )  # fmt: skip
    return Candidate(
        finding=finding, topic=TOPIC, evidence=clues, reasons=reasons,
        question=phrases.is_it_real(values, subject.name), honest_reading=_could_be_real(block, clues, len(fellows)),
    )  # fmt: skip


def _detachment(block: _EndCodes) -> dict[str, float]:
    """How the codes stand to the values inside them."""
    codes, core, side, places = block.codes, block.core, block.side, block.places
    parts = (core, codes)[::side]
    both = Tally(np.concatenate([part.values for part in parts]), np.concatenate([part.counts for part in parts]))
    gap, edge = measure_gap(both, side, len(codes)), core.counts[::-side]
    # Where scattered outer values all repeat, rows are copies of fewer facts.
    copies = float(np.median(edge[:5])) if len(core) > 12 and np.ptp(np.diff(core.x[::-side][:7])) else 1
    following = edge[0] * min(edge[0] / edge[:2].max(), 1) / copies  # what a tail would put in the next place
    steps, inner = np.diff(core.x), float(codes.x[::side][0])
    outwards = codes.counts[::side]
    thin = len(core) > 4 and edge[:2].mean() < 0.4 * edge.max() and outwards.max() <= 2 * edge[:2].max() + 2
    run_on = np.concatenate([outwards, edge[1:4]])
    level = len(codes) > 1 and places < 1.5 and np.ptp(codes.x) == len(codes) - 1 and run_on.max() < 3 * run_on.min()
    continues = bool(level or (thin and places < 3.5 - 2 * (edge[0] > 5)))  # as a tail does that fades through zero
    return {
        "unlikely": min(-math.log10(max(gap.chance, 1e-9)), 9),
        "leap": math.log1p(min(gap.leap, 1e3)),
        "places": math.log(min(max(places, 1), 1e3)),
        "above_edge": math.log(max(outwards.max() / edge[:3].max(), 1)),
        "cliff": math.log(max(following / codes.n, 1)),
        "thinning": len(codes) > 1 and inner in (-1, -2) and bool((np.diff(outwards) <= np.sqrt(outwards[1:])).all()),
        "balanced": len(core) >= 3 and np.ptp(both.counts) <= 0.1 * both.counts.max() and codes.n >= 5,
        "adjacent": side > 0 and places < 1.5,
        "ordinary": len(core) >= 5
        and places < 4
        and outwards.max() <= 1.3 * edge[:8].max()
        and inner * core.x[::-side][0] > 0,
        # The bottom of a scale about zero is a popular answer, which a code seldom is.
        "in_use": min(codes.n / core.n * 10, 2) * (-3 <= inner < 0 and core.x[-1] <= -5 * inner and places < 1.5),
        "only_negative": inner < 0 <= core.x[0]
        and not continues
        and len(codes) < codes.n / 2 + 1
        and math.log(len(core)),
        "round_amounts": inner < -10 and shape_of(inner) == Shape.SHORT and len(codes),
        "signed": inner < 0 and core.x[0] < 0,
        "about_zero": inner < 0 and core.x[-1] <= -3 * codes.x[0] and inner >= -2,
        "slipped_sign": codes.n == 1 and inner < -10 and core.x[0] < -inner < core.x[-1],
        "whole_among_fractions": inner % 1 == 0 and float((core.x % 1 != 0).mean()),
        "unbroken": len(core) > 1 and is_whole(core) and bool((steps == 1).all()),
        "holes": float((steps > 1).mean()) if 1 < len(core) < 12 else 0,
        "ending_in_nine": ending_in_nine(core) if side > 0 else 0,
    }


def _could_be_real(block: _EndCodes, clues: dict[str, float], fellows: int) -> bool:
    """A negative could be a refund, 8 a number of cylinders, and 99 or 999 a price or the last of a long tail."""
    shape, remote = min(map(shape_of, block.codes.x.tolist())), clues.get("leap", math.inf) >= math.log(2)
    if block.side < 0:
        trifling = len(block.core) > 1 and block.core.x[0] > -50 * block.codes.x[0] and block.codes.counts.min() >= 3
        long = shape == Shape.LONG and (remote or block.codes.n >= 5)
        shared = fellows >= 2 and not (clues.get("signed") and block.codes.n < 3)
        return not (clues.get("impossible") or shared or trifling or long)
    if block.codes.x[0] >= 9999 and clues["nines"] and block.codes.n >= 5 and clues.get("places", 0) > 3:
        return clues["ending_in_nine"] > 0.4
    borne_out = block.codes.n < 5 and clues.get("moved", 0) > max(clues.get("unmoved", 0), 0.25)
    if borne_out or clues.get("ending_in_nine", 0) > 0.25:
        return True
    if shape == Shape.DIGIT:
        # Just past the end of a scale, a 7 or an 8 may be its last, rare level.
        return block.places < (2 if block.codes.x[0] == 9 else 3) or fellows < (1 if clues.get("unbroken") else 2)
    return not (clues.get("impossible") or fellows or (remote and (block.codes.n >= 3 or block.codes.x[0] > 9000)))
