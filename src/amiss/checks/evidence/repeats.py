"""Values that repeat more than their neighbours, with all that speaks for or against them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from amiss.checks import phrases
from amiss.checks.candidate import Topic
from amiss.checks.context import Context
from amiss.checks.evidence import meaning
from amiss.checks.evidence.calendar import days_of, is_epoch
from amiss.checks.evidence.markers import Marker, markers
from amiss.checks.evidence.odd_piles import is_token, isolation, piles_of, worth_trying
from amiss.checks.evidence.shapes import Shape, decimals, ending_in_nine, is_round, is_years, shape_of
from amiss.checks.evidence.witnesses import copies, faults_elsewhere
from amiss.checks.roles import is_coordinate
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.knowledge.names import name_words
from amiss.stats.piles import Pile, count_lumps
from amiss.tally import Mask, Tally, Value
from amiss.wording import spell

_SIZE = "+ratio +excess +share +rows +alone +commonest +rare_ties -lumps -other_piles -favour -few_values -grouped"
PILE = Topic.of(
    "pile",
    pile=_SIZE,
    shape="+odd_precision +coarser +short -round -whole -standard",
    gap="+isolated",
    rows="-explained -copies",
    names="-customary",
)
DEFAULT = Topic.of(
    "default",
    pile=_SIZE,
    shape="+long +token +token_size +only_negative +default_year -ending_in_nine -latest",
    gap="+isolated",
    siblings="+faulty_table +known_code +lone_position +point",
    rows="+with_missing +marked_year -explained -copies",
    names=f"+birth_year {meaning.CLUES}",
)
FILLED = Topic.of(
    "filled",
    pile=_SIZE,
    shape="+near_mean +rounded_mean +median +lone_median +odd_precision +lone_fraction -round",
    siblings="+filled_elsewhere -has_blanks",
    rows="+flagged -explained -copies",
    names="-customary",
)
_BIRTH_WORDS = frozenset("birth born dob yob birthyear birthdate birthday".split())


@immutable(eq=False)
class Repeat:
    """One repeated value. `statistic` is what of the rest it equals, and `partner` the other half of a position."""

    subject: Subject
    pile: Pile
    clues: dict[str, float]
    reasons: dict[str, str]
    statistic: str | None
    marker: Marker | None
    partner: tuple[str, Value] | None

    @property
    def value(self) -> Value:
        return self.subject.value(self.pile.index)

    @property
    def opening(self) -> str:
        filling = phrases.filling([self.value], self.pile.count, self.subject.tally.rows)
        return f"{filling}, while {self.pile.usual}" if self.pile.ratio >= 1.5 else filling

    @property
    def is_default(self) -> bool:
        """Whether it would stand for "missing", rather than be a stale or a filled-in value."""
        signs = ("long", "known_code", "token", "only_negative", "default_year", "epoch", "birth_year", "with_missing")
        timed = self.subject.role == "date" or self.marker
        return not self.statistic and bool(timed or self.partner or any(self.clues.get(sign) for sign in signs))


def repeats(context: Context) -> list[Repeat]:
    tried = {one: worth_trying(context, one) for one in context.subjects.values()}
    codes = {value for found in context.findings if found.level == "warning" for value in found.values}
    spots = {
        (one, pile): context.rows.holding(one.name, [one.value(pile.index)]) for one in tried for pile in tried[one]
    }
    points = [(one, pile) for one, pile in spots if one.role == "measure" and _could_be_an_axis(one.rest)]
    found = []
    for (subject, pile), rows in spots.items():
        others = [spot for spot in points if spot[0] is not subject] if (subject, pile) in points else []
        partner = next((spot for spot in others if _is_one_point(context, subject, spot[0], rows, spots[spot])), None)
        found.append(_measure(context, subject, pile, rows, codes, partner))
    filled = [one for one in found if one.statistic and one.clues["odd_precision"] >= 1]
    for one in found:
        one.clues["filled_elsewhere"] = math.log1p(sum(other.subject is not one.subject for other in filled))
    return found


def _could_be_an_axis(tally: Tally) -> bool:
    return (
        tally.distinct >= 50
        and tally.values.dtype.kind == "f"
        and np.abs(tally.x[[0, -1]]).max() <= 360
        and tally.x[0] != 0
    )


def _is_one_point(context: Context, first: Subject, second: Subject, rows: Mask, theirs: Mask) -> bool:
    """Whether two piles are the same rows, and outdo every other point: of several stations, one is the busiest."""
    if (both := int((rows & theirs).sum())) < max(0.5 * max(rows.sum(), theirs.sum()), 3):
        return False
    points = (context.rows.numbers(first.name) + 1j * context.rows.numbers(second.name))[~rows]
    counts = np.unique(points[~np.isnan(points) & (points != 0)], return_counts=True)[1]
    kept = points[~np.isnan(points)]
    together = len(kept) < 3 or abs(np.corrcoef(kept.real, kept.imag)[0, 1]) > 0.97
    return bool(2 * counts.max(initial=0) <= both and not together)


def _measure(
    context: Context, subject: Subject, pile: Pile, rows: Mask, codes: set[Value], partner: tuple[Subject, Pile] | None
) -> Repeat:
    tally, value, piles = subject.rest, subject.value(pile.index), piles_of(context, subject)
    number, is_number = float(tally.x[pile.index]), tally.type == "number" and subject.role != "date"
    clues = size_clues(tally, pile, piles) | {"isolated": max(isolation(tally, pile.index) - 1.5, 0)}
    clues |= {
        "copies": copies(context, subject, rows) if not (partner and is_coordinate(subject.name, tally)) else 0,
        "has_blanks": subject.tally.missing > 0,
    }
    clues["faulty_table"] = faults_elsewhere(context, subject)
    reasons, statistic = {"rare_ties": "the column has few other ties"}, None
    if is_number:
        known, said = meaning.meaning(subject, number)
        clues, reasons = clues | known | _shape_clues(subject, pile, codes), reasons | said
        statistic = None if clues["long"] else _statistic(tally, pile, clues)
        if clues["token"] or clues["odd_precision"] >= 1:  # no liking for round numbers would make this one popular
            clues |= {"lumps": 0, "other_piles": 0, "favour": 0, "few_values": 0}
    elif tally.type != "time":
        clues["epoch"] = is_epoch(days_of(tally)[pile.index])
    if timed := subject.role == "date" or is_years(tally):
        clues["latest"] = number > tally.x[-1] - 0.03 * (tally.x[-1] - tally.x[0])
        clues["birth_year"] = bool(_BIRTH_WORDS & set(name_words(subject.name))) and pile.z > 4

    # An amount that a category fixes is a tariff. A year that one fixes, or anything that a blank does, is a default.
    found = [one for one in markers(context, subject, rows, precision=0.5) if one.condition]
    accounting = (one for one in found if one.recall >= 0.7 * (1 - 1 / pile.ratio) and len(one.condition.values) == 1)  # type: ignore[union-attr]
    marker = next((one for one in accounting if one.missing or (timed and is_number and pile.ratio >= 1.5)), None)
    honest = next((one for one in found if not one.missing and one is not marker), None)
    if marker:
        clues["with_missing" if marker.missing else "marked_year"] = marker.precision
    elif honest and statistic and len(context.subjects[honest.column].body) == 2:
        clues["flagged"], reasons["flagged"] = honest.fit, f"they are the rows where {honest}"
    elif honest:
        clues["explained"], reasons["explained"] = honest.fit, f"they are the rows where {honest}"
    pair = partner and (partner[0].name, partner[0].value(partner[1].index))
    if partner:
        clues["position" if all(is_coordinate(one.name, one.rest) for one in (subject, partner[0])) else "point"] = 1
        clues["lone_position"] = clues.get("position", 0) * min(clues["isolated"], 1)
    reasons |= {
        "odd_precision": "it has more decimals than the values around it",
        "known_code": f"{spell(value)} stands for missing in another column",
        "copies": "the rows agree in other columns too, as copies of one record would",
        "only_negative": "hardly any other value is negative",
    }
    return Repeat(subject, pile, clues, reasons, statistic, marker, pair)


def size_clues(tally: Tally, pile: Pile, piles: Sequence[Pile]) -> dict[str, float]:
    """How large a pile is, and how unusual that is in this column."""
    rivals = [one.count - one.expected for one in piles if one.index != pile.index and tally.x[one.index] != 0]
    excess, is_zero = max(pile.count - pile.expected, 1), tally.x == 0
    counts = np.where(tally.exact & ~is_zero, tally.counts, 1)
    counts[pile.index] = 1
    return {
        "ratio": math.log(max(pile.ratio, 1)),
        "excess": math.log1p(max(pile.z, 0)),
        "share": math.log1p(100 * excess / tally.n),
        "rows": math.log(pile.count),
        "alone": min(math.log(max(excess / max(rivals, default=excess / 20), 1)), 3),
        "commonest": math.log(max(pile.count / counts.max(), 1)),
        "rare_ties": max(
            1 - 4 * float(counts[counts > 1].sum()) / max(tally.n - pile.count - tally.counts[is_zero].sum(), 1), 0
        ),
        "lumps": math.log1p(count_lumps(tally, piles) + len(rivals)),
        "other_piles": math.log1p(len(rivals)),
        "favour": math.log(pile.favour),
        "grouped": _grouped(tally),
        "few_values": math.log(max(30 / tally.distinct, 1)),
    }


def _grouped(tally: Tally) -> float:
    """Where values are scattered and yet nearly all repeat, each belongs to a town or a firm, and some are large."""
    steps = np.diff(tally.x)
    if len(tally) < 30 or np.median(steps) < 3 * steps.min():
        return 0
    return max(1 - 2.5 * float(np.mean(tally.counts_per_value <= 1)), 0)


def _shape_clues(subject: Subject, pile: Pile, codes: set[Value]) -> dict[str, float]:
    tally = subject.rest
    number, shape = float(tally.x[pile.index]), shape_of(float(tally.x[pile.index]))
    around = np.arange(len(tally))[max(pile.index - 15, 0) :][:30]
    places = decimals(tally.x[around[tally.exact[around]]])
    usual = np.quantile(places, 0.8, method="lower")
    return {
        "odd_precision": min(max(decimals(np.array([number]))[0] - usual, 0), 3) / max((places > usual).sum(), 1),
        "coarser": min(max(np.quantile(places, 0.25, method="lower") - decimals(np.array([number]))[0], 0), 4),
        "lone_fraction": number % 1 != 0 and np.count_nonzero(tally.x % 1) == 1,
        "long": shape == Shape.LONG and abs(number) > 900,
        "short": shape == Shape.SHORT,
        "known_code": shape >= Shape.SHORT and number in codes,
        "token": (token := is_token(tally, pile.index)),
        "token_size": token and math.log(tally.median / number / 15),
        "only_negative": number < 0
        and tally.counts[(tally.x < 0) & (tally.counts < 5)].sum() < 0.01 * tally.n
        and tally.x[pile.index + 1 :][:4].max(initial=-1) >= 0,
        "default_year": number in (1800, 1899, 1900, 1970) and is_years(tally.take(tally.x != number)),
        "round": is_round(number) or (number % 0.5 == 0 and abs(number) < 100) or round(number % 1, 4) in (0.95, 0.99),
        # A working week, a target or a set duration.
        "standard": number == tally.median and (number % 5 == 0 or number == 1),
        "whole": number in (1, 10, 100) and tally.quantile(0.98) <= number,
        "ending_in_nine": ending_in_nine(tally),
        "customary": bool(subject.measure and number in subject.measure.customary | subject.measure.natural_bounds),
    }


def _statistic(tally: Tally, pile: Pile, clues: dict[str, float]) -> str | None:
    """The statistic of the other values that the pile is at, if any. It adds the clues that say how closely."""
    number, counts = float(tally.x[pile.index]), tally.counts.copy()
    counts[pile.index] = min(int(pile.expected), pile.count) if pile.expected > 2 else 1
    rest = Tally(tally.values, counts)
    # A mean filled in before rows were dropped or split off is some way from today's.
    distance, (low, high) = abs(number - rest.mean), rest.quantile([0.49, 0.51])
    clues["near_mean"] = min(max(-math.log10(distance / rest.std + 1e-9) - 0.7, 0), 3) if rest.std else 0
    clues["rounded_mean"] = distance <= 0.5 * 10.0 ** -int(decimals(np.array([number]))[0]) and clues["near_mean"] > 0.3
    clues["median"] = low <= number <= high
    clues["lone_median"] = clues["median"] and not clues["standard"] and min(clues["commonest"], clues["ratio"])
    if clues["rounded_mean"] or clues["near_mean"] > 0.8 or (clues["near_mean"] and clues["odd_precision"]):
        return "median" if clues["median"] and not (clues["rounded_mean"] or clues["odd_precision"]) else "mean"
    return "median" if clues["median"] and pile.index > 2 else None
