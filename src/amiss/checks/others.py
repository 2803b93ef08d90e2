"""What the other columns say about a set of rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from amiss.cells import Condition
from amiss.checks.roles import name_words
from amiss.checks.sample import Sample
from amiss.checks.subject import Subject
from amiss.tally import Floats, Ints, Mask
from amiss.wording import listed, spell

_MOST_LEVELS = 60


@dataclass(frozen=True)
class Marker:
    """Levels of another column that pick out some rows.

    `precision` is the share of those levels' rows that are among them; `recall`, the share of them covered.
    """

    condition: Condition
    precision: float
    recall: float

    def __str__(self) -> str:
        levels = listed([spell(value) for value in self.condition.values], most=3, word="or")
        return f"{self.condition.column} is {levels}"


def surprise(hits: float, tries: float, rate: float) -> float:
    """Standard errors by which `hits` exceed a binomial's expectation; negative when they fall short."""
    rate = min(max(rate, 1e-12), 1 - 1e-12)
    parts = [(hits, tries * rate), (tries - hits, tries * (1 - rate))]
    deviance = 2 * sum(seen * math.log(seen / expected) for seen, expected in parts if seen > 0)
    return math.copysign(math.sqrt(max(deviance, 0)), hits - tries * rate)


class Others(Sample):
    """Each method weighs some rows of one column against the columns near it."""

    def markers(self, subject: Subject, rows: Mask, *, precision: float) -> Iterator[Marker]:
        """For each category, flag or count: its levels in which at least `precision` of the rows are these."""
        total, filled = int(rows.sum()), self.filled(subject) | rows
        base = total / max(int(filled.sum()), 1)
        state = rows + 2 * (~filled).view(np.uint8)
        for other in self.near(subject):
            size = len(other.tally)
            if not total or not size or other.role == "date" or (size > _MOST_LEVELS and other.role != "count"):
                continue
            rest, hits, _ = np.bincount(self.levels(other) * 3 + state, minlength=3 * size + 3).reshape(-1, 3).T
            rows_of = rest + hits
            chosen = (hits >= precision * rows_of) & (hits >= min(total, 3))
            if other.is_quantity:  # only "none" or "not recorded" explains; other amounts merely go along
                chosen[:size] &= other.tally.x == 0
            hit, tried = int(hits[chosen].sum()), int(rows_of[chosen].sum())
            if hit and surprise(hit, tried, base) > 3 + math.sqrt(chosen.sum()) / 2:
                values = [
                    other.tally.decode(other.tally.values[i]) if i < size else None for i in np.flatnonzero(chosen)
                ]
                yield Marker(Condition(other.name, tuple(values)), hit / tried, hit / total)

    def explanation(
        self, subject: Subject, rows: Mask, *, precision: float = 0.9, recall: float = 0.85
    ) -> Marker | None:
        """The simplest marker that accounts for these rows with honest levels."""
        found = [
            marker
            for marker in self.markers(subject, rows, precision=precision)
            if marker.recall >= recall and not self.is_suspect(marker.condition)
        ]
        return max(found, key=lambda m: round(m.precision * m.recall, 2) - len(m.condition.values) / 100, default=None)

    def is_suspect(self, condition: Condition) -> bool:
        """Whether a condition rests on a placeholder."""
        other = self.subject(condition.column)
        return any(
            value in found.values or (value is None and bool(other.tally.words))
            for found in other.placeholders
            for value in condition.values
        )

    def sharing_placeholders(self, subject: Subject, rows: Mask, least: float = 0.05) -> list[str]:
        """The columns whose placeholders fall in these rows far more often than chance."""
        sharing: dict[str, int] = {}
        total = int(rows.sum())
        base = total / max(len(rows), 1)
        for other in self.near(subject) if total else ():
            for found in other.placeholders if other.tally.type != "text" else ():
                theirs = self.holding(other, found.values) if found.level == "warning" and found.blankable else ~rows
                both, count = int((theirs & rows).sum()), int(theirs.sum())
                enriched = both > count * min(3 * base, (1 + base) / 2) and surprise(both, count, base) > 3.5
                covers = both >= total * (least if base < 0.6 else max(least, 0.5))
                if enriched and covers and not self._moves_with(subject, other, rows):
                    sharing[other.name] = both
        return sorted(sharing, key=lambda name: -sharing[name])

    def equal_pair(self, subject: Subject, rows: Mask) -> tuple[str, str] | None:
        """Two columns that are equal in these rows and seldom elsewhere, as a total is to its only part."""
        inside, outside = np.flatnonzero(rows), np.flatnonzero(~rows & self.filled(subject))
        quantities = [other for other in self.near(subject) if other.is_quantity]
        if len(quantities) < 2 or not len(inside):
            return None
        glimpse = np.array([[self.numbers(other)[inside[:20]]] for other in quantities])
        alike = ((glimpse == glimpse[:, 0]) & (glimpse != 0)).mean(axis=2) >= 0.5
        for i, j in np.argwhere(np.triu(alike, 1)):
            first, second = quantities[i], quantities[j]
            a, b = self.numbers(first), self.numbers(second)
            equal = (a == b) & (a != 0)
            if equal[inside].mean() > 0.95 and equal[outside].mean() < 0.2:
                return first.name, second.name
        return None

    def censoring_flags(self, words: frozenset[str]) -> list[Subject]:
        """The flags whose names hold one of these words."""
        return [flag for flag in self.flags if name_words(flag.name) & words]

    def copies(self, subject: Subject, rows: Mask) -> bool:
        """Whether these rows also agree on another varied column, as copies of one record or entity do."""
        total = int(rows.sum())
        for other in self.near(subject) if total >= 3 else ():
            if other.tally.distinct < 12 or not len(other.tally):
                continue
            theirs = self.column(other.name)
            counted = theirs.filter(rows).drop_nulls().value_counts(name="rows").sort("rows", "", descending=True)
            if counted.is_empty() or (hits := counted[0, 1]) < max(3, 0.45 * total):
                continue
            shared = counted[0, 0]
            # Two columns can hit their limits together.
            at_limit = other.is_quantity and shared in other.tally.values[[0, 1, -1]]
            if hits >= 0.8 * (theirs == shared).sum() and not at_limit and not self._moves_with(subject, other, rows):
                return True
        return False

    def _moves_with(self, subject: Subject, other: Subject, rows: Mask) -> bool:
        """Whether another column is this one in other units, and so no second witness."""
        return any(relative is other for relative, _ in self.relatives(subject, ~rows, least=0.995))

    def goes_along(self, subject: Subject, rows: Mask) -> str | None:
        """A related column that is at its own far end in the same rows, as it is for something really that large."""
        mine = self.honest_numbers(subject)
        if not rows.any() or rows.all():
            return None
        side = np.sign(np.nanmedian(mine[rows]) - subject.body.median)
        for other, correlation in self.relatives(subject, ~rows, least=0.3):
            theirs = self.honest_numbers(other) * side * np.sign(correlation)
            inside, outside = theirs[rows & ~np.isnan(theirs)], theirs[~rows & ~np.isnan(theirs)]
            if len(inside) and np.median(inside) > np.quantile(outside, 1 - max(0.01, 1.5 / len(outside))):
                return other.name
        return None

    def relatives(self, subject: Subject, among: Mask, least: float) -> Iterator[tuple[Subject, float]]:
        """The quantities whose rank correlation with the column, in these rows, is at least `least` in size."""
        mine = self.honest_numbers(subject)
        chosen = np.flatnonzero(among & ~np.isnan(mine))
        if len(chosen) > 3000:
            chosen = chosen[self.hashes[chosen] % np.uint64(len(chosen) // 1500) == 0]
        for other in self.near(subject):
            if other.is_quantity:
                theirs = self.honest_numbers(other)[chosen]
                both = ~np.isnan(theirs)
                if (size := int(both.sum())) >= 8:
                    correlation = float(np.corrcoef(_ranks(mine[chosen][both]), _ranks(theirs[both]))[0, 1])
                    if abs(correlation) >= max(least, 2.5 / math.sqrt(size)):
                        yield other, correlation


def _ranks(values: Floats) -> Ints:
    ordered = np.sort(values)
    return np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")
