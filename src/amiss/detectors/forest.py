"""The isolation forest of Liu, Ting and Zhou (2008): odd rows are cut off from the rest by few random splits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from amiss.detectors.kernels import forest_growing as growing
from amiss.detectors.kernels import forest_scoring as scoring
from amiss.detectors.kernels.matrix import Matrix, as_matrix
from amiss.detectors.kernels.runtime import Array, aligned, in_parallel

# Past either of these the walk was measured to beat the sweep, whose cost grows with both.
MOST_SWEPT_SPLITS = 600  # a tree
MOST_SWEPT_COLUMNS = 600
# The sweep compares in float32. It is used if rounding moves the average threshold by less than this share of its span.
MOST_BLUR = 1e-4
WALKED_CELLS = 2**15  # Rows are walked together in groups of about this size, which stay in the cache.
# Rows for one task: enough to repay starting a thread.
GROWN_ROWS = 2**15
SCORED_ROWS = 2**12


def expected_depths(rows: int) -> Array:
    """The mean depth of a leaf in a random tree on n rows, for each n from 0 to `rows`."""
    n = np.arange(3, rows + 1)
    return np.concatenate([[0, 0, 1], 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n])[: rows + 1]


def _subsets(states: Array, population: int, count: int) -> Array:
    subsets = np.empty((len(states), count), np.intp)
    growing.draw_subsets(states, np.zeros(population, np.bool_), subsets)
    return subsets


@dataclass(frozen=True)
class Sampling:
    """Which rows and columns each tree sees. They follow from its seed alone, so they need not be stored."""

    shape: tuple[int, int]
    rows: int
    columns: int
    bootstrap: bool
    cumulative_weights: Array | None

    @property
    def depth(self) -> int:
        """The depth at which trees stop: about the average, since only short paths are of interest."""
        return (max(self.rows, 2) - 1).bit_length()

    def draw(self, seeds: Array) -> tuple[Array, Array, Array]:
        """Each tree's rows and columns, and the state that its random numbers go on from."""
        states = seeds.astype(np.uint64)
        if self.bootstrap or self.cumulative_weights is not None:
            rows = np.array([self._draw_rows(np.random.default_rng(seed)) for seed in seeds])
        else:
            rows = _subsets(states, self.shape[0], self.rows)
        return rows, _subsets(states, self.shape[1], self.columns), states

    def _draw_rows(self, random: np.random.Generator) -> Array:
        cumulative = self.cumulative_weights
        if cumulative is None:
            return random.integers(self.shape[0], size=self.rows)
        draws: Array = cumulative.searchsorted(random.random(2 * self.rows) * cumulative[-1], side="right")
        if self.bootstrap:
            return draws[: self.rows]
        # Skipping repeats is drawing without replacement, and spares a pass over all rows when enough are left.
        distinct: Array = draws[np.sort(np.unique(draws, return_index=True)[1])]
        if len(distinct) >= self.rows:
            return distinct[: self.rows]
        # The rest are those first to ring among clocks that run as fast as their weights (Efraimidis and Spirakis).
        speeds = np.diff(cumulative, prepend=0) / random.exponential(size=len(cumulative))
        speeds[distinct] = np.inf
        return np.argpartition(-speeds, self.rows - 1)[: self.rows]


def _drop_repeats(samples: Array) -> Array:
    """Move each sample's distinct rows to its front and count them: scikit-learn's trees count a repeated row once."""
    sizes = np.empty(len(samples), np.intp)
    for tree, sample in enumerate(samples):
        distinct = np.unique(sample)
        sample[: len(distinct)], sizes[tree] = distinct, len(distinct)
    return sizes


def grow(X: Array, sampling: Sampling, seeds: Array, *, threads: int) -> tuple[Array, Array]:
    """Grow a tree from each seed. Return all their nodes, and how many belong to each tree."""
    expected = expected_depths(sampling.rows)
    matrix = as_matrix(X)

    def grow_some(start: int, stop: int) -> tuple[Array, Array]:
        samples, columns, states = sampling.draw(seeds[start:stop])
        sizes = _drop_repeats(samples) if sampling.bootstrap else np.full(len(samples), sampling.rows)
        nodes = np.zeros(2 * samples.size, growing.NODE)
        scratch = growing.Scratch(
            np.empty(sampling.rows), np.empty((2, sampling.rows), np.intp), np.empty((sampling.depth + 1, 3), np.intp)
        )
        count = growing.grow_trees(matrix, samples, sizes, columns, states, expected, scratch, nodes)
        return nodes.view(np.uint8)[: count * nodes.itemsize].copy(), sizes  # Bytes copy faster than records.

    tasks = max(-(-len(seeds) * sampling.rows // GROWN_ROWS), 1)
    step = -(-len(seeds) // tasks)
    nodes, sizes = zip(*in_parallel(grow_some, len(seeds), step=step, threads=threads), strict=True)
    return np.concatenate(nodes).view(growing.NODE), np.concatenate(sizes)


@dataclass(frozen=True)
class _Sweep:
    """A forest's splits in the form that the sweep reads."""

    columns: Array
    centres: Array
    steps: Array
    unsplit_length: float  # Summed over the trees that are a single leaf.


def _plan_sweep(nodes: Array, roots: Array, width: int) -> _Sweep | None:
    """Prepare the sweep, unless it would be slower than the walk or too coarse."""
    trees = len(roots) - 1
    splits = (len(nodes) - trees) // 2
    centres = np.full(width, np.nan)
    scoring.find_centres(nodes, np.full(width, np.inf), centres)
    used = ~np.isnan(centres)
    if splits > MOST_SWEPT_SPLITS * trees or used.sum() > MOST_SWEPT_COLUMNS:
        return None
    steps = np.empty(splits, scoring.STEP)
    blur = scoring.write_steps(nodes, roots, used.cumsum() - 1, centres, steps)
    if not blur <= MOST_BLUR * splits:  # Also if it is NaN, as it is for values beyond the range of float32.
        return None
    return _Sweep(np.flatnonzero(used), centres, steps, nodes["length"][roots[:-1]].sum(dtype=np.float64))


class Forest:
    """Grown trees, ready to score rows."""

    def __init__(self, nodes: Array, sizes: Array, sampling: Sampling) -> None:
        self.nodes = nodes
        self.roots = np.concatenate([[0], sizes.cumsum()])  # Ends with the number of nodes.
        self.depth = int(nodes["depth"].max())
        # Rounded as the leaves' lengths are, so that identical rows score exactly one half.
        self.usual_length = len(sizes) * float(np.float32(expected_depths(sampling.rows)[-1]))
        self.sweep = _plan_sweep(nodes, self.roots, sampling.shape[1])

    def scores(self, X: Array, *, threads: int) -> Array:
        """The paper's anomaly score of each row: near 1 for an odd one, and a half or less for the rest."""
        scores = np.full(len(X), 0.5)

        def score_some(start: int, stop: int) -> None:
            lengths = self._path_lengths(as_matrix(X[start:stop]))
            np.exp2(lengths / -self.usual_length, out=scores[start:stop])

        if self.usual_length:  # Trees on one row each say nothing.
            in_parallel(score_some, len(X), step=SCORED_ROWS, threads=threads)
        return scores

    def _path_lengths(self, X: Matrix) -> Array:
        if self.sweep is None:
            sums = np.zeros(X.rows)
            places = np.empty(max(WALKED_CELLS // max(X.row_step, 1), 32), np.uint32)
            scoring.walk(X, self.nodes, self.roots, self.depth, places, sums)
            return sums
        plan = self.sweep
        sums = np.full(X.rows + scoring.BLOCK, plan.unsplit_length)
        scratch = aligned((self.depth + 2 * len(plan.columns), scoring.BLOCK), np.float32)
        stack, block = scratch[: self.depth], scratch[self.depth :]
        scoring.sweep(X, plan.columns, plan.centres, plan.steps, self.roots, block, stack, sums)
        return sums[: X.rows]
