"""Sums and products that hold exactly, but for rounding: the tight relations whose coefficients are plain numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from amiss.checks.combination.excuses import crowding, like_their_level, standard_rate
from amiss.checks.combination.identity import Identity
from amiss.checks.combination.suspect import Learned, Suspect, worst
from amiss.checks.combination.tables import Tables, oddness
from amiss.checks.evidence.columns import Columns
from amiss.formulas import Formula
from amiss.immutable import immutable
from amiss.row_rules import Rule
from amiss.stats.relations import FEWEST_ROWS, Relation
from amiss.stats.scales import BLOCK
from amiss.tally import Floats, Mask
from amiss.wording import to_digits

MOST_BROKEN = 0.1
MOST_TRIED, MOST_TERMS = 40, 30
# Rounding must leave less than this share of the target's spread open, or the rule says little.
VAGUEST = 0.15
# A miss of less than this share of that spread changes no result.
SLIGHT = 0.003


@immutable
class _TriedIdentity:
    """An identity, how far rounding to `steps` may put it off, and the study's rows that keep to it or break it."""

    identity: Identity
    within: float
    steps: Floats
    kept: Mask
    broken: Mask

    @property
    def share(self) -> float:
        return float(self.kept.sum() / max(self.kept.sum() + self.broken.sum(), 1))


def identities(tables: Tables, order: list[str]) -> Iterator[Learned]:
    """The sums and products that nearly every row keeps to. `order` is that of the table's columns."""
    known: list[set[str]] = []
    steps = _Steps(tables.study)
    for relation in sorted(tables.relations, key=lambda relation: round(relation.looseness, 6))[:MOST_TRIED]:
        names = {tables.measures[member] for member in relation.members}
        if any(names <= columns for columns in known):
            continue
        fits = (_fit(tables.study, steps, guess.turned()) for guess in _guesses(tables, relation))
        # The plainest coefficients come first, and keep their place unless others fit more rows.
        if (best := max(filter(None, fits), key=lambda fit: round(fit.share, 2), default=None)) is None:
            continue
        best = _completed(tables, steps, best)
        columns = set(best.identity.columns)
        if best.share >= 1 - MOST_BROKEN and not any(columns >= other for other in known):
            known.append(columns)
            yield _learned(tables, steps, best, order)


class _Steps(dict[str, float]):
    """The step to which each column is rounded: 1 for whole numbers, and no finer than single precision."""

    def __init__(self, study: Columns) -> None:
        self._study = study

    def __missing__(self, name: str) -> float:
        values = np.abs(self._study.numbers(name)[:500])
        values = values[np.isfinite(values)]
        scaled = values * 10.0 ** np.arange(8)[:, None]
        rounded = np.count_nonzero(np.abs(scaled - np.rint(scaled)) > 1e-4, axis=1) <= len(values) // 200
        step = 10.0 ** -int(rounded.argmax()) if rounded.any() else 0
        self[name] = step if step == 1 else max(step, 1e-6 * float(values.max(initial=0)))
        return self[name]


def _guesses(tables: Tables, relation: Relation) -> Iterator[Identity]:
    """The identities with plain numbers that are nearest to a fitted relation."""
    target, *others = names = [tables.measures[member] for member in relation.members]
    scales, values = relation.member_scales, tables.studied[relation.members]
    weights = -(relation.weights / scales.spread)[1:] * scales.spread[0]
    product = bool(scales.logged.all())
    if (scales.logged.any() and not product) or not np.isfinite(weights).all():
        return
    choices = [np.rint(weights)] if np.abs(weights - np.rint(weights)).max() < 0.15 else []
    if product and len(others) == 1 and choices and choices[0][0] == 1:
        product, weights, choices = False, np.array([np.nanmedian(values[0] / values[1])]), []
        choices = [np.ones(1)] if abs(weights[0] - 1) < 0.15 else []
    if not product and relation.looseness < 0.05:
        # A change of unit may take four digits. Among several terms, that would fit any linear model's predictions.
        choices += list(np.array([_plain(weight, 4 if len(others) == 1 else 2) for weight in weights]).T)
    for choice in dict.fromkeys(map(tuple, choices)):
        terms = {name: float(weight) for name, weight in zip(others, choice, strict=True) if weight}
        if terms and not (product and max(map(abs, choice)) > 2):
            bare = Identity(target, terms, float(product), product)
            own = values[[names.index(name) for name in bare.columns]]
            left = np.nanmedian(own[0] / bare.expect(own) if product else own[0] - bare.expect(own))
            constants = _plain(left, 4) if product else [round(left), to_digits(left, 2)] if np.isfinite(left) else []
            yield from (replace(bare, constant=one) for one in dict.fromkeys([bare.constant, *constants]))


def _plain(number: float, most_digits: int) -> list[float]:
    """The number, and its reciprocal, rounded to one digit, then two, and so on."""
    if not 1e-200 < abs(number) < 1e200:
        return [1.0] * 2 * most_digits
    digits = range(1, most_digits + 1)
    return [one for count in digits for one in (to_digits(number, count), 1 / to_digits(1 / number, count))]


def _fit(study: Columns, steps: _Steps, identity: Identity) -> _TriedIdentity | None:
    values = study.stack(identity.columns)
    expected = identity.expect(values)
    misses = np.abs(values[0] - expected)
    telling = ~np.isnan(misses) & (values != 0).any(axis=0)  # any sum holds in a row of zeros
    if (count := np.count_nonzero(telling)) < FEWEST_ROWS:
        return None
    # Whole numbers are first taken to be exact, and only then to have been rounded.
    coarse = np.array([steps[name] for name in identity.columns])
    fine = np.where(coarse == 1, 0, coarse)
    fine[0] = fine[0] if np.all(expected[telling] % 1 == 0) else coarse[0]
    rounded = (misses > identity.room(values, fine)) & (misses <= identity.room(values, coarse))
    room = identity.room(values, step := coarse if np.count_nonzero(rounded) > 0.02 * count + 1 else fine)
    kept = telling & (misses <= room)
    if np.count_nonzero(kept) < max(FEWEST_ROWS, count / 4):
        return None
    within = 0.0
    if (misses > identity.room(values, 0 * fine))[kept].any():
        within = _rounded_up(min(room[kept].max() * (1 + identity.product), max(3 * misses[kept].max(), coarse[0])))
    blur = float(np.median(room[kept])) if within else 0
    if not _is_telling(identity, values[:, kept], blur):
        return None
    return _TriedIdentity(identity, within, step, kept, telling & ~kept)


def _rounded_up(number: float) -> float:
    number = min(number, 1e300)
    unit = 10.0 ** math.floor(math.log10(number))
    return to_digits(math.ceil(number / unit - 1e-6) * unit, 1)


def _is_telling(identity: Identity, values: Floats, blur: float) -> bool:
    """Whether a formula that these rows keep to, give or take the `blur` of rounding, is more than a good fit."""
    weights = np.abs(list(identity.terms.values()))
    if blur > VAGUEST * values[0].std() or np.count_nonzero(values[0] != np.median(values[0])) < FEWEST_ROWS / 2:
        return False
    if identity.product:
        fudged = identity.constant != 1 and abs(identity.constant - 1) < 0.05
        return len(weights) <= 4 and weights.sum() <= len(weights) + 1 and not fudged
    if len(weights) == 1:  # a column that is nearly another, or that was centred on its mean, follows no rule
        degrees = math.isclose(max(weights[0], 1 / weights[0]), 1.8, rel_tol=0.01)
        return not blur or degrees or not (identity.constant or (weights[0] == 1 and np.all(values % 1 == 0)))
    if np.ptp(weights):
        return not blur and not (weights % 1).any() and bool(np.median(np.ptp(values[1:], axis=0)) > 0)
    # The mean of columns that hardly differ is as good as any one of them.
    return bool(
        weights[0] == 1 or (np.median(np.ptp(values[1:], axis=0)) * weights[0] > 4 * blur and not identity.constant)
    )


def _completed(tables: Tables, steps: _Steps, fit: _TriedIdentity) -> _TriedIdentity:
    """Add the parts of a sum that a regression overlooks, being rare or constant, such as a toll."""
    while (
        not fit.identity.product
        and len(fit.identity.terms) < MOST_TERMS
        and (fit.broken.any() or fit.identity.constant)
    ):
        identity, place = fit.identity, tables.numeric.index(fit.identity.target)
        others = [
            name for name in tables.numeric[max(place - BLOCK, 0) : place + BLOCK] if name not in identity.columns
        ]
        if not others:
            break
        rows = np.concatenate([np.flatnonzero(fit.broken)[:50], np.flatnonzero(fit.kept)[:25]])
        values, parts = tables.study.stack(identity.columns, rows), tables.study.stack(others, rows)
        left = values[0] - identity.expect(values) + identity.constant - np.concatenate([parts, -parts])
        constants = np.sort(left[:, -25:], axis=1)[:, 10].round(6)
        close = np.abs(left - constants[:, None]) <= fit.within + 1e-6
        best = int((close.sum(axis=1) + 0.5 * (constants == 0)).argmax())
        terms = {**identity.terms, others[best % len(others)]: 1.0 if best < len(others) else -1.0}
        new = _fit(tables.study, steps, Identity(identity.target, terms, float(constants[best])).turned())
        plainer = new and identity.constant and not new.identity.constant and new.kept.sum() >= fit.kept.sum()
        # A term that only widens the margin, or that brings a constant of its own, explains nothing.
        sound = new and abs(new.identity.constant) <= abs(identity.constant) and new.within <= 2 * fit.within
        if not (new and sound and (plainer or new.kept.sum() >= fit.kept.sum() + 2)):
            break
        fit = new
    return fit


def _blamed(identity: Identity, values: Floats, misses: Floats, seen: Floats) -> tuple[Floats, int, Mask]:
    """What each cell would be were it the wrong one, the column to blame, and the rows in which that is plain.

    The total is blamed unless another column is plainly the odder among the values `seen`.
    """
    expected = values + misses / identity.slopes(values)
    if identity.product:
        expected[1:] = values[1:] * (values[0] / expected[0]) ** (1 / np.array(list(identity.terms.values()))[:, None])
    odd = np.array(
        [oddness(own, now) - oddness(own, then) for own, now, then in zip(seen, values, expected, strict=True)]
    )
    odd = np.where(np.isfinite(expected), np.sign(odd) * np.log1p(np.abs(odd)), -np.inf)
    odd[0] += 0.2
    blamed = int(np.bincount(odd.argmax(axis=0)).argmax())
    return expected, blamed, odd[blamed] - np.delete(odd, blamed, axis=0).max(axis=0) > 0.5


def _learned(tables: Tables, steps: _Steps, fit: _TriedIdentity, order: list[str]) -> Learned:
    identity, names = fit.identity, fit.identity.columns
    values = tables.held.stack(names)
    misses = values[0] - identity.expect(values)
    rows = np.flatnonzero(np.abs(misses) > fit.within)
    rows = rows[np.abs(misses[rows]) > fit.within + identity.room(values[:, rows], 0 * fit.steps)]
    # Rounding may show only in rows that the study left out.
    sizes = np.abs(misses[rows])
    rounded = sizes[sizes <= identity.room(values[:, rows], fit.steps)]
    within = _rounded_up(2 * rounded.max()) if len(rounded) else fit.within
    formula, rows = Formula.of(identity.text(order), within), rows[sizes > within]
    if not (broken := len(rows)):
        return Learned(Rule(identity.target, formula), exact=not identity.product)
    support = int(np.count_nonzero(~np.isnan(misses))) - broken
    astray, rows = rows, worst(rows, misses)
    crowd = crowding(np.nan_to_num(np.abs(misses)), rows)
    values, misses, seen = values[:, rows], misses[rows], tables.study.stack(names)

    expected, blamed, settled = _blamed(identity, values, misses, seen)

    decades = np.log10(values[blamed] / expected[blamed])
    powers = np.where(np.abs(decades - np.rint(decades)) < 0.005, np.rint(decades), 0)
    sizes = np.abs(misses) / np.nanstd(seen[0])
    rated = standard_rate(values[0], expected[0])
    grain = np.maximum(identity.room(values, np.array([steps[name] for name in names])), within)
    grouped = like_their_level(tables, rows, astray)
    rule = Rule(names[blamed], formula)
    shared = {"twice": len(names) == 2, "share": broken / (support + broken)}
    return Learned(rule, [
        Suspect(
            int(row), rule.column, tuple(name for name in formula.columns if name != rule.column), "sum",
            to_digits(expected[blamed, at], 10), float(sizes[at]),
            shared | {
                "size": math.log1p(10 * sizes[at]), "slipped": powers[at] != 0, "grouped": grouped[at],
                "near_rounding": min(grain[at] / abs(misses[at]), 1),
                "slight": math.log(max(SLIGHT / sizes[at], 1)), "crowd": crowd[at], "standard_rate": rated[at],
            },
            int(powers[at]), bool(settled[at]), support, rule=rule,
        )
        for at, row in enumerate(rows)
    ], exact=not identity.product)  # fmt: skip
