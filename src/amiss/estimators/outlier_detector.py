"""The default row detector."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from amiss.detectors.outlier.faults import Fault, Reason, find_faults
from amiss.detectors.outlier.model import Detector
from amiss.errors import AmissError
from amiss.estimators.coding import Coding
from amiss.estimators.inputs import checked_frame
from amiss.tally import Floats, Ints, Value
from amiss.wording import figure, listed, spell

# Training rows are sampled down to about this many cells, but to no fewer and no more rows than these.
TRAINING_CELLS, FEWEST_ROWS, MOST_ROWS = 500_000, 2_000, 20_000


def _is_matrix(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiu"


def _no_codes(rows: int) -> Ints:
    return np.empty((0, rows), dtype=np.int64)


@dataclass(frozen=True)
class BlamedCell:
    """A cell to blame, the value expected in it, and the `related` columns that say so."""

    column: str
    value: Value | None
    expected: Value
    reason: Reason
    related: tuple[str, ...] = ()

    def __str__(self) -> str:
        expected = f"about {figure(self.expected)}" if isinstance(self.expected, float) else spell(self.expected)
        source = f"from {listed(self.related)}" if self.related else f"({self.reason})"
        return f"{self.column} is {spell(self.value)}, expected {expected} {source}"


@dataclass(frozen=True)
class Explanation:
    """Why one row scores as it does. A row that is no outlier still names its least ordinary `cells`."""

    row: int
    outlier: bool
    score: float
    cells: tuple[BlamedCell, ...]

    def __str__(self) -> str:
        verdict = "outlier" if self.outlier else "not an outlier"
        return f"row {self.row}, {verdict}" + ": " * bool(self.cells) + "; ".join(map(str, self.cells))


class OutlierDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Flag the rows that honest data would not produce, rank all rows, and say which cells are to blame.

    It takes raw frames, with blanks, categories, dates and any scale. There is no share of outliers
    to guess: on clean data it flags almost nothing.

    Parameters
    ----------
    threshold
        A row is an outlier when its strangeness, `-score_samples`, exceeds this. A typical row has
        about 0.5, and only a row that fails a test has over 1. Try 0.7 to flag the merely unusual too.
    random_state
        Seeds the choice of reference rows. The default gives the same result on every run.

    Attributes
    ----------
    offset_
        Minus the threshold: `decision_function = score_samples - offset_`.
    n_features_in_, feature_names_in_
        As for any scikit-learn estimator.

    Examples
    --------
    >>> X = [[n, n] for n in range(1, 101)]
    >>> detector = OutlierDetector().fit(X)
    >>> detector.predict([[50, 50], [40, 90]]).tolist()
    [1, -1]
    >>> print(detector.explain([[40, 90]])[0])
    row 0, outlier: x1 is 90, expected about 40 from x0
    """

    offset_: float
    _coding: Coding
    _detector: Detector

    def __init__(self, *, threshold: float = 1.0, random_state: int | np.random.RandomState | None = 0) -> None:
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what ordinary rows look like. X may hold outliers of its own; y is ignored."""
        if not (isinstance(self.threshold, Real) and 0 < self.threshold < np.inf):
            raise AmissError(f"threshold must be a positive number, such as the default 1.0, not {self.threshold!r}")
        try:
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        except ValueError as error:
            raise AmissError(f"random_state must be None, a seed or a RandomState: {error}") from error
        table = X if _is_matrix(X) else checked_frame(self, X, reset=True)
        rows, width = table.shape
        chosen = rng.choice(rows, min(max(TRAINING_CELLS // width, FEWEST_ROWS), MOST_ROWS, rows), replace=False)
        sample = table[chosen]
        if _is_matrix(sample) and not np.isnan(sample[:, np.isnan(sample[0])]).all(axis=0).any():
            validate_data(self, sample, skip_check_array=True)
            self._coding = Coding.of_numbers(width)
            numbers, codes = np.ascontiguousarray(sample.T, dtype=np.float64), _no_codes(len(chosen))
        else:
            sample = checked_frame(self, sample, reset=True) if _is_matrix(sample) else sample
            self._coding = Coding(sample)
            numbers, codes = self._coding.encode(self._coding.columns(sample))
        self._detector = Detector(numbers, codes, dates=self._coding.dates, rows=rows, rng=rng)
        self.offset_ = -float(self.threshold)
        return self

    def score_samples(self, X: Any) -> Floats:
        """Minus each row's strangeness: the lower, the stranger. It does not depend on the other rows of X."""
        check_is_fitted(self, "offset_")
        plain = self._coding.is_plain and not hasattr(self, "feature_names_in_")
        if plain and _is_matrix(X) and X.shape[1] == self.n_features_in_:
            return -self._detector.strangeness(X.T, _no_codes(len(X)))
        columns = self._columns(X)
        return -self._detector.strangeness(*self._coding.encode(columns))

    def decision_function(self, X: Any) -> Floats:
        """Negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        """-1 for an outlier and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: Any) -> list[Explanation]:
        """For each row of X, the cells to blame and the values expected in them."""
        columns = self._columns(X)
        numbers, codes = self._coding.encode(columns)
        scores = (-self._detector.strangeness(numbers, codes)).tolist()
        return [
            Explanation(row, score < self.offset_, score, tuple(self._suspect(f, columns, row) for f in faults))
            for row, (score, faults) in enumerate(zip(scores, find_faults(self._detector, numbers, codes), strict=True))
        ]

    def _columns(self, X: Any) -> list[pl.Series]:
        check_is_fitted(self, "offset_")
        return self._coding.columns(checked_frame(self, X, reset=False))

    def _suspect(self, fault: Fault, columns: list[pl.Series], row: int) -> BlamedCell:
        names, expected = self._coding.names, self._coding.decode(fault.column, fault.expected)
        related = tuple(names[other] for other in fault.related)
        return BlamedCell(names[fault.column], columns[fault.column][row], expected, fault.reason, related)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
