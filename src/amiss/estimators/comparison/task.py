"""Turn a raw table into a prediction task: the rows that can take part, their features and their target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from amiss.auditing import audit_source
from amiss.engines import matches, to_polars
from amiss.engines.source import Source
from amiss.errors import AmissError, unknown
from amiss.estimators.cleaner.fences import EXTREME_KINDS
from amiss.estimators.inputs import take_rows
from amiss.findings import Outcome, Role
from amiss.tally import Ints, Mask
from amiss.wording import counted, spell, spell_all

FEWEST_ROWS = 20
MOST_CLASSES = 100


@dataclass(frozen=True, eq=False)
class Task:
    """The rows that every treatment is judged on.

    Attributes
    ----------
    features, own_features
        The features with their text typed, and as they stand in the caller's own frame.
    target_role
        What the audit takes the target for.
    usable
        Which rows of the whole table take part.
    """

    features: pl.DataFrame
    own_features: Any
    target: pl.Series
    target_role: Role
    groups: Ints | None
    time: Ints | None
    usable: Mask
    notes: tuple[str, ...]

    def looks_like_classes(self) -> bool:
        """Text, a flag or a code is a class; any other number is a quantity."""
        return not self.target.dtype.is_numeric() or self.target_role in ("flag", "category")

    def labels(self) -> Any:
        """The target as class labels."""
        if (classes := self.target.n_unique()) > min(MOST_CLASSES, len(self.target) // 2):
            raise AmissError(f"{self.target.name!r} holds {classes:,} different values, too many to be classes")
        labels = self.target.to_numpy()
        fractional = self.target.dtype.is_float() and (labels % 1).any()  # scikit-learn would call these continuous
        return labels.astype(str) if fractional or self.target.dtype.is_temporal() else labels

    def quantities(self) -> Any:
        """The target as numbers."""
        if not (self.target.dtype.is_numeric() or self.target.dtype == pl.Boolean):
            raise AmissError(f"{self.target.name!r} does not hold numbers, so it cannot be the target of a regression")
        return self.target.cast(pl.Float64).to_numpy()


def prepare(source: Source, data: Any, *, target: str, groups: Any, time: Any, exclude: Sequence[str]) -> Task:
    """Read the table, and set aside the rows that no treatment could be scored on."""
    named = [target, *exclude, *(spec for spec in (groups, time) if isinstance(spec, str))]
    if not isinstance(target, str):
        raise AmissError(f"target must be the name of a column, not a {type(target).__name__}; add it to the table")
    for name in named:
        if name not in source.columns:
            raise unknown("column", name, source.columns)
    summary = source.summarise(source.columns)
    table, notes = summary.held, list(summary.notes)
    if len(table) < summary.rows:
        notes.append(f"a sample of {len(table):,} of the {summary.rows:,} rows was used")
    features = [name for name in summary.tallies if name not in named]
    if not features:
        raise AmissError(f"no column is left to predict {target!r} from")

    outcome = audit_source(source, kinds={"placeholder", *EXTREME_KINDS}, locate=False)
    usable, reasons = _usable_targets(table, _column(table, target, "target"), outcome)
    if not usable.all():
        notes.append(f"every treatment leaves out {counted(int((~usable).sum()), 'row')} whose {target} is {reasons}")
    if warned := [one for one in outcome.warnings if one.column == target and one.kind in EXTREME_KINDS]:
        suspects = counted(sum(finding.count for finding in warned), "suspect value")
        advice = "test targets count as true, so repair any that are errors first"
        notes.append(f"{target} has {suspects}, such as {spell(warned[0].values[0])}; {advice}")
    moments = None if time is None else _column(table, time, "time")
    if moments is not None:
        if moments.dtype == pl.String:
            raise AmissError(f"time must hold dates or numbers, but it holds text such as {spell(moments.max())}")  # type: ignore[arg-type]
        if untimed := int((usable & moments.is_null().to_numpy()).sum()):
            notes.append(f"every treatment leaves out {counted(untimed, 'row')} with no time")
        usable &= moments.is_not_null().to_numpy()

    values = table[target].filter(usable)
    if len(values) < FEWEST_ROWS:
        raise AmissError(f"comparing needs {FEWEST_ROWS} rows with a usable {target!r}, and there are {len(values)}")
    if values.n_unique() == 1:
        raise AmissError(f"{target!r} is {spell(values[0])} in every usable row, so there is nothing to predict")
    typed = table.filter(usable)[features]
    own = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(own, nw.DataFrame) and len(own) == len(table) and not own.implementation.is_pyarrow():
        own = take_rows(own[:, [source.columns.index(name) for name in features]].to_native(), np.flatnonzero(usable))
    else:
        own = typed
    return Task(
        features=typed,
        own_features=own,
        target=values,
        target_role=next(column.role for column in outcome.columns if column.name == target),
        groups=None if groups is None else _ranks(_column(table, groups, "groups").filter(usable)),
        time=None if moments is None else _ranks(moments.filter(usable)),
        usable=usable,
        notes=tuple(notes),
    )


def _column(table: pl.DataFrame, spec: Any, what: str) -> pl.Series:
    """The column that `spec` names, or `spec` itself where it is a value for each row."""
    if isinstance(spec, str):
        if spec not in table.columns:
            raise AmissError(f"{spec!r} holds lists or bytes, so it cannot be the {what}")
        return table[spec]
    values = np.asarray(spec)
    if values.shape != (len(table),):
        raise AmissError(f"{what} must name a column, or hold one value for each of the {len(table):,} rows")
    return to_polars(values.reshape(-1, 1)).fill_nan(None).to_series()


def _ranks(column: pl.Series) -> Ints:
    """Equal values get equal whole numbers, in order; blanks get 0."""
    return column.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()


def _usable_targets(table: pl.DataFrame, target: pl.Series, outcome: Outcome) -> tuple[Mask, str]:
    """Which rows have a real target, and what the others hold instead."""
    usable = (
        (target.is_finite().fill_null(False) if target.dtype.is_float() else target.is_not_null()).to_numpy().copy()
    )
    reasons = [] if usable.all() else ["missing or not a number" if target.dtype.is_numeric() else "missing"]
    for finding in outcome.findings:
        if finding.column == target.name and finding.blankable:
            false = usable & matches(table, finding.cells)
            usable &= ~false
            reasons += [f"a placeholder ({spell_all(finding.values)})"] * bool(false.any())
    return usable, ", or ".join(reasons)
