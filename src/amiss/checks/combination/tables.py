"""The table as every part of the combination check sees it: its columns by sort, its rows, and its relations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from string import digits

import numpy as np
import polars as pl

from amiss.checks.evidence.columns import Columns
from amiss.findings import Role
from amiss.stats.relations import EXACT, find_relations
from amiss.stats.scales import BLOCK, blocks, in_name_order
from amiss.tally import Floats

# Relations are sought in this many rows, or a third as many in a wide table.
STUDY_ROWS = 1500
# The chance that a clean table has any cell past the reach of one kind of test.
FALSE_ALARMS = 0.01
_SCREENED, _MOST_PAIRS = 100, 60


class Tables:
    """The rows to judge (`held`), to learn from (`sample`) and to search for patterns in (`study`).

    Columns are taken in the order of their names, so that their order in the table changes nothing.
    """

    def __init__(self, held: Columns, sample: Columns, roles: Mapping[str, Role]) -> None:
        types = sample.types
        self.roles = roles = {name: roles[name] for name in in_name_order(roles)}
        self.numeric = [name for name, role in roles.items() if types[name].is_numeric() and role != "empty"]
        self.measures = [name for name in self.numeric if roles[name] in ("measure", "count")]
        self.dates = [name for name, role in roles.items() if role == "date" and types[name] in (pl.Date, pl.Datetime)]
        self.labels = [
            name
            for name, role in roles.items()
            if role in ("category", "flag") or (role in ("identifier", "text") and types[name] == pl.String)
        ]
        self.counts = [name for name in self.measures if roles[name] == "count"]
        self.held, self.sample = held, sample
        self.study = _study_rows(self.sample, list(dict.fromkeys(self.numeric + self.dates + self.labels)))
        doubtful = [name for name in self.numeric if roles[name] in ("category", "identifier")]
        joining = {*self.measures, *_exactly_tied(self.study, doubtful, self.measures)}
        self.measures = [name for name in roles if name in joining]
        self.relations = find_relations(self.studied) if self.measures else []

    @cached_property
    def numbered(self) -> set[str]:
        """The columns in long runs such as V1 to V60, among which some pair follows any weak rule by chance."""
        stems = Counter(name.rstrip(digits) for name in self.roles)
        return {name for name in self.roles if stems[name.rstrip(digits)] > 10}

    @cached_property
    def studied(self) -> Floats:
        """The measures in the study's rows."""
        return self.study.stack(self.measures)

    @cached_property
    def ordered(self) -> list[tuple[str, str]]:
        """The pairs of measures whose ranges overlap, and of which the first is seldom the greater, in a few rows."""
        pairs = []
        for block in blocks(len(self.measures)):
            first = self.studied[block, :_SCREENED]
            above = (first[:, None] > first).sum(axis=2)
            crossed = (first[:, None] > np.roll(first, 1, axis=1)).sum(axis=2)
            likely = np.argwhere((above <= 6) & (3 * above + 2 < above.T) & (crossed > above))
            best = block[likely[np.argsort((above - crossed)[*likely.T], kind="stable")[:_MOST_PAIRS]]]
            pairs += [(self.measures[low], self.measures[high]) for low, high in best]
        return pairs


def _study_rows(sample: Columns, names: list[str]) -> Columns:
    """A random few of the rows, in a random order, which are the same however the rows arrived."""
    # pandas holds whole numbers with gaps as floats, and dates as moments.
    wider = {pl.Int64(): pl.Float64(), pl.Date(): pl.Datetime("us")}
    columns = (sample.column(name).cast(wider.get(sample.types[name], sample.types[name])) for name in names)
    alike = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    order = np.argsort(alike.hash_rows().to_numpy()) if names else np.arange(sample.height)
    size = min(sample.height, STUDY_ROWS if len(names) <= 50 else STUDY_ROWS // 3)
    # Equal rows are neighbours in the order of their hashes, so the chosen ones are shuffled once more.
    return sample.taken(order[pl.int_range(size, eager=True).shuffle(seed=0).to_numpy() * sample.height // size])


def _exactly_tied(study: Columns, doubtful: list[str], measures: list[str]) -> set[str]:
    """The columns that only look like codes or identifiers, such as a quantity: they enter an exact sum or product."""
    names = (doubtful[: BLOCK // 2] + measures)[:BLOCK]
    relations = find_relations(study.stack(names, slice(STUDY_ROWS // 5))) if doubtful else []
    exact = (relation for relation in relations if relation.looseness < EXACT and relation.scales.distinct[0] >= 20)
    return {names[member] for relation in exact for member in relation.members}.intersection(doubtful)


def oddness(seen: Floats, values: Floats) -> Floats:
    """How far each value lies outside the middle 98% of those `seen`, in widths of that."""
    low, high = np.nanquantile(seen, [0.01, 0.99], method="nearest")
    return np.asarray(np.nan_to_num(np.maximum(np.maximum(low - values, values - high), 0) / ((high - low) or 1)))
