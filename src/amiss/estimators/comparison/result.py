"""What `compare` returns, and how it reads."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import polars as pl
from sklearn.base import clone

from amiss.estimators.comparison.evidence import CONFIDENCE, worthwhile
from amiss.views.escaping import plain
from amiss.wording import counted, listed

Conclusion: TypeAlias = Literal[
    "baseline", "helps", "gain too small", "no clear change", "hurts", "biases the total", "nothing to treat"
]
WIDTH = 80


@dataclass(frozen=True, kw_only=True)
class Trial:
    """How one treatment fared on the test rows.

    Attributes
    ----------
    meaning, recipe
        What the treatment does, and the line of code that builds it around `model`.
    pipeline
        The treatment and the model, unfitted.
    score, fold_scores
        The mean score, and each fold's. An error is positive, without scikit-learn's minus sign.
    difference, low, high
        The score less that of `keep`, and the interval around it.
    total
        Predicted over actual total; for classes, the predicted over the actual count of the rarest.
    """

    treatment: str
    meaning: str = field(repr=False)
    recipe: str = field(repr=False)
    pipeline: Any = field(repr=False, compare=False)
    score: float
    difference: float
    low: float
    high: float
    total: float
    verdict: Conclusion
    fold_scores: tuple[float, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """The treatments side by side. Print it, or look a treatment up by name: `comparison["cap"].total`.

    Attributes
    ----------
    recommended
        The best treatment that clearly helps without biasing the total, or "keep" when none does. Of several
        within 1% of the best it is the first, which changes least.
    rows, left_out
        How many rows took part, and how many had no usable target or time.
    total_of
        What `Trial.total` adds up.
    notes
        What was guessed, skipped or warned of.
    """

    name: str
    target: str
    features: tuple[str, ...]
    rows: int
    left_out: int
    model: str
    metric: str
    lower_is_better: bool
    folds: str
    total_of: str
    trials: tuple[Trial, ...]
    notes: tuple[str, ...]

    @property
    def recommended(self) -> str:
        helpful = [trial for trial in self.trials if trial.verdict == "helps"]
        if not helpful:
            return "keep"
        best = max(helpful, key=self._gain)
        score = -best.score if self.lower_is_better else best.score
        near = (one for one in helpful if one is best or not worthwhile(self._gain(best) - self._gain(one), score))
        return next(near).treatment

    @property
    def pipeline(self) -> Any:
        """The recommended treatment and the model, ready to fit on the `features`."""
        return clone(self[self.recommended].pipeline)

    def __getitem__(self, treatment: str) -> Trial:
        return {trial.treatment: trial for trial in self.trials}[treatment]

    def to_frame(self) -> pl.DataFrame:
        """One row for each treatment: its figures, its verdict, and whether it is the one recommended."""
        fields = ("treatment", "score", "difference", "low", "high", "total", "verdict")
        frame = pl.DataFrame({name: [getattr(trial, name) for trial in self.trials] for name in fields})
        return frame.with_columns(recommended=pl.col("treatment") == self.recommended)

    def __repr__(self) -> str:
        size = f"{counted(len(self.features), 'column')} in {counted(self.rows, 'row')}"
        direction = "lower" if self.lower_is_better else "higher"
        legend = [(trial.treatment, trial.meaning) for trial in self.trials[1:]]
        legend.append(("total", f"predicted over actual {self.total_of}; 1.00 is unbiased"))
        paragraphs = [
            [
                _wrap(f"{self.name}: predicting {self.target} from {size}"),
                _wrap(f"{self.model}; {self.folds}; {self.metric} ({direction} is better)"),
            ],
            self._conclusion(),
            self._table(),
            [_wrap(meaning, f"{name:<14}") for name, meaning in legend],
            [_wrap(note, "note: ") for note in self.notes],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _gain(self, trial: Trial) -> float:
        return -trial.difference if self.lower_is_better else trial.difference

    def _conclusion(self) -> list[str]:
        best = self[self.recommended]
        if best.treatment == "keep":
            lines = ["No treatment helps: keep the data as it is."]
        else:
            move = f"from {self._score(self['keep'].score)} to {self._score(best.score)}"
            lines = [
                _wrap(f"Recommended: {best.treatment}. It takes {self.metric} {move}."),
                _wrap(best.recipe, "help: "),
            ]
        tempting = [
            f"{trial.treatment} ({_ratio(trial.total)})"
            for trial in self.trials
            if trial.verdict == "biases the total" and self._gain(trial) > self._gain(best)
        ]
        if tempting:
            lines.append(_wrap(f"A better score comes with a biased total from {listed(tempting)}."))
        return lines

    def _table(self) -> list[str]:
        rows = [("treatment", "error" if self.lower_is_better else "score", "change", f"{CONFIDENCE:.0%} interval")]
        ends = [("total", "")]
        for trial in self.trials:
            differs = trial.verdict not in ("baseline", "nothing to treat")
            change, low, high = (self._change(value) for value in (trial.difference, trial.low, trial.high))
            rows.append((trial.treatment, self._score(trial.score), change * differs, f"{low} to {high}" * differs))
            ends.append((_ratio(trial.total), trial.verdict))
        cells = [(*row, *end) for row, end in zip(rows, ends, strict=True)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return [
            "  ".join(
                f"{cell:{align}{width}}" for cell, align, width in zip(row, "<>>>><", widths, strict=True)
            ).rstrip()
            for row in cells
        ]

    def _score(self, score: float) -> str:
        """Give all scores the decimals that show four digits of the best, so that they line up."""
        least = min(abs(trial.score) for trial in self.trials)
        decimals = max(3 - math.floor(math.log10(least)), 0) if least else 4
        text = f"{score:,.{decimals}f}"
        return text if len(text) <= 14 else f"{score:.3e}"

    def _change(self, difference: float) -> str:
        """An error changes by a share of itself; any other score, which may be near 0, by plain points."""
        baseline = self["keep"].score
        if not (self.lower_is_better and baseline > 0):
            return f"{difference:+.3f}" if abs(difference) < 10 else f"{difference:+.2g}"
        part = max(difference / baseline, -0.999)  # no error is ever quite gone
        if part >= 9:
            return f"x{part + 1:.0f}" if part < 9998 else ">x9999"
        return f"{part:+.1%}" if abs(part) < 0.1 or part < -0.99 else f"{part:+.0%}"


def _ratio(total: float) -> str:
    return "" if math.isnan(total) else f"{round(total, 2) + 0:.2f}" if abs(total) < 100 else f"{total:.0e}"


def _wrap(text: str, label: str = "") -> str:
    return textwrap.fill(
        plain(text),
        WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
        break_long_words=False,
    )
