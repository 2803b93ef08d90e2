"""A transformer that learns a table's placeholders and fences from its training rows."""

from __future__ import annotations

from numbers import Real
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from amiss.engines.frames import is_from
from amiss.errors import AmissError, unknown
from amiss.estimators.cleaner.fences import FenceRule, check_rule
from amiss.estimators.cleaner.fit import learn
from amiss.estimators.cleaner.output import assemble
from amiss.estimators.inputs import checked_frame, own_errors
from amiss.plans import Plan

EXTREMES = ("keep", "cap", "blank")
CONTAINERS = ("default", "pandas", "polars")


class Cleaner(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace placeholders, such as -999 or a 0 for "not measured", and optionally treat extremes.

    `fit` audits the training rows, and `transform` treats each row by what it learned there. Each placeholder gets
    an indicator column at the end of the table. Blanks stay blank, numbers held as text come out as numbers unless
    a word among them may be honest, and all else passes through, in the kind of table that came in.

    Parameters
    ----------
    plan
        A `Plan`, or the path of one, to follow in place of the search for placeholders.
    fill
        What a blanked cell becomes: "median", None to leave it missing, or a number, which applies to columns of
        numbers. Blanked text always stays missing.
    extremes
        "keep" them, "cap" them at the fences, or "blank" them like placeholders. Only measures and counts have fences.
    rule
        Where the fences stand. By default they are as far out as the column's own tail is likely to reach, and a
        cap comes closer where that predicts y better. The textbook choices are "iqr", "zscore", "hampel",
        "modified_zscore" and "adjusted_boxplot", or one of those functions with your settings, such as
        `partial(amiss.rules.iqr, k=3)`.

    Attributes
    ----------
    entries_
        The plan entries that `transform` carries out.
    fills_, fences_
        By column name, the value for a blanked cell and the (low, high) fences.

    Examples
    --------
    >>> import polars as pl
    >>> weights = pl.DataFrame({"kg": [-999, 61, 64, 66, 70, 71, 73, 77, 80, 84, 92, -999]})
    >>> cleaner = Cleaner().fit(weights)
    >>> cleaner.transform(pl.DataFrame({"kg": [68, -999, None]})).to_dict(as_series=False)
    {'kg': [68.0, 72.0, None], 'kg_was_-999': [0, 1, 0]}
    """

    _container: str | None = None

    def __init__(
        self,
        plan: Plan | str | PathLike[str] | None = None,
        *,
        fill: Literal["median"] | float | None = "median",
        extremes: Literal["keep", "cap", "blank"] = "keep",
        rule: FenceRule = None,
    ) -> None:
        self.plan = plan
        self.fill = fill
        self.extremes = extremes
        self.rule = rule

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the placeholders, medians and fences of X. Only capping without a `rule` looks at y."""
        self._fit(X, y)
        return self

    def transform(self, X: Any) -> Any:
        """Treat each row of X, by itself. X is not altered."""
        check_is_fitted(self, "entries_")
        return self._transform(X, checked_frame(self, X, reset=False))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, converting X only once."""
        return self._transform(X, self._fit(X, y))

    def _fit(self, X: Any, y: Any) -> pl.DataFrame:
        if self.extremes not in EXTREMES:
            raise unknown("choice of extremes", self.extremes, EXTREMES)
        if not (
            self.fill is None or isinstance(self.fill, Real) or (isinstance(self.fill, str) and self.fill == "median")
        ):
            raise AmissError(f'fill must be "median", None or a number, not {self.fill!r}')
        check_rule(self.rule)
        plan = None if self.plan is None else Plan.of(self.plan)
        frame = checked_frame(self, X, reset=True)
        dtypes = X.dtypes if is_from(X, "pandas", "DataFrame") else ()
        categorical = {name for name, dtype in zip(frame.columns, dtypes, strict=False) if dtype.name == "category"}
        cleaning = learn(
            frame, y, plan, fill=self.fill, extremes=self.extremes, rule=self.rule, categorical=categorical
        )
        self._cleaning = cleaning
        self.entries_, self.fills_, self.fences_ = cleaning.entries, cleaning.fills, cleaning.fences
        return frame

    def _transform(self, X: Any, frame: pl.DataFrame) -> Any:
        replaced, indicators = self._cleaning.apply(frame)
        container = self._container or get_config()["transform_output"]
        return assemble(X, frame, replaced, indicators, self.get_feature_names_out().tolist(), container)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The input's names, then those of the indicators."""
        with own_errors():
            names = super().get_feature_names_out(input_features).tolist()
        return np.array([*names, *self._cleaning.indicator_names(names)], dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Return "pandas" or "polars" frames, or by "default" the kind of table that came in."""
        if transform not in (None, *CONTAINERS):
            raise unknown("kind of output", transform, CONTAINERS)
        # scikit-learn converts between the two through one array, which would lose each column's type.
        self._container = transform or self._container
        super().set_output(transform=transform)
        return self

    def __sklearn_clone__(self) -> Any:
        return super().__sklearn_clone__().set_output(transform=self._container)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
