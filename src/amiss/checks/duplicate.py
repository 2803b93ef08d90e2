"""Rows, or keys, that repeat more often than the table's own variety explains; and the key that never does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from amiss.cells import Key
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.kind import Kind, Scope, Study
from amiss.checks.roles import is_whole
from amiss.checks.subject import Subject
from amiss.findings import LISTED, Finding
from amiss.knowledge.names import named_as_label
from amiss.row_rules import Rule
from amiss.stats.scales import BLOCK
from amiss.stats.twins import CellHashes, computed, variety
from amiss.table import with_companions
from amiss.tally import Ints, Mask, Value
from amiss.wording import counted, listed, share, spell

TOPIC = Topic.of(
    "repeat",
    variety="+surprise +beyond_chance +has_key +columns -near_misses -uneven",
    rows="+run",
    key="+named +dense -share",
)

_FEWEST_ROWS = 20
# A key may repeat in this share of rows. And chance must have promised this many repeats, and ten times those seen.
_MOST_REPEATED, _BY_CHANCE = 0.02, 10
_MOST_PARTS, _STUDIED, _SCREENED, _MOST_COMPARED = 10, 300, 2000, 20_000


class _HashedRows:
    """The held rows, each cell as a hash."""

    def __init__(self, context: Context) -> None:
        self.held, self.subjects = context.held, dict(sorted(context.subjects.items()))
        self.sampled = context.summary.rows > self.held.height
        self._seeds, self._hashes = {name: seed for seed, name in enumerate(self.subjects)}, dict[str, CellHashes]()

    def _parts(self, name: str) -> list[pl.Series]:
        return [self.held.column(part) for part in with_companions([name], self.held.types)]

    def hashes(self, names: Sequence[str]) -> CellHashes:
        for name in set(names) - self._hashes.keys():
            parts = (part.hash(3 * self._seeds[name] + at).to_numpy() for at, part in enumerate(self._parts(name)))
            self._hashes[name] = np.asarray(sum(parts))
        return np.asarray(sum(self._hashes[name] for name in names))

    def filled(self, names: Sequence[str]) -> Mask:
        parts = ([part.is_not_null().to_numpy() for part in self._parts(name)] for name in names)
        return np.asarray(np.all([np.any(own, axis=0) for own in parts], axis=0))


def _any_repeat(hashes: CellHashes) -> bool:
    ascending = np.sort(hashes)  # several times quicker than a hash table
    return bool((ascending[1:] == ascending[:-1]).any())


def _repeats(hashes: CellHashes) -> Mask:
    if not _any_repeat(hashes):
        return np.zeros(len(hashes), dtype=bool)
    return ~pl.Series(hashes).is_first_distinct().to_numpy()


def _study(context: Context) -> Study:
    rows, names = _HashedRows(context), sorted(context.subjects)
    if not names or rows.held.height < 2:
        return Study()
    copies = np.zeros(rows.held.height, dtype=bool)
    # A column without a repeat rules out repeated rows, and spares a pass over every cell.
    if not any(_is_unique(subject) for subject in rows.subjects.values()):
        finest = sorted(names, key=lambda name: -rows.subjects[name].tally.distinct)[:4]
        if _any_repeat(rows.hashes(finest)) and not _restate(rows, finest[0], names):
            copies = _repeats(rows.hashes(names))
    key, repeats = next(_keys(rows, copies), (None, copies))
    candidates = [] if not copies.any() else [_repeated_rows(rows, copies, key, repeats)]
    if key and (repeats & ~copies).any():
        candidates = [*candidates[: int(2 * copies.sum() > repeats.sum())], _repeated_key(rows, key, repeats)]
    unbroken = [Rule(key.columns[0], key)] if key and not repeats.any() else []
    return Study(candidates, Scope(list(context.subjects), rules=unbroken))


def _restate(rows: _HashedRows, finest: str, names: Sequence[str]) -> bool:
    """Whether every column only bands the finest, as a month does a day. The table is then really one column."""
    order = rows.held.column(finest).arg_sort().to_numpy()
    changes = (np.count_nonzero(np.diff(rows.hashes([name])[order])) for name in names)
    levels = (rows.held.column(name).n_unique() for name in names)
    return all(count < most for count, most in zip(changes, levels, strict=True))


def _is_unique(subject: Subject) -> bool:
    tally = subject.tally
    return tally.distinct == tally.rows and tally.folded is None and not tally.unlisted


def _keys(rows: _HashedRows, copies: Mask) -> Iterator[tuple[Key, Mask]]:
    """The columns, or pairs of them, that tell the distinct rows apart, best first; and the rows that repeat them."""
    distinct = np.flatnonzero(~copies)
    if len(distinct) < _FEWEST_ROWS:
        return
    whole = [one for one in rows.subjects.values() if one.tally.missing <= 0.02 * one.tally.rows and _can_label(one)]
    whole.sort(key=lambda one: (not named_as_label(one.name), -one.tally.distinct))
    # Copied rows cost an identifier its role.
    alone = [one for one in whole if one.role in ("identifier", "date") or (copies.any() and not one.is_quantity)]
    singles = [(one,) for one in alone if one.tally.distinct >= 0.95 * len(distinct)][:_MOST_PARTS]
    parts = [one for one in whole if 2 * one.tally.distinct <= one.tally.n and _counts_off(one)][:_MOST_PARTS]
    pairs = [pair for pair in combinations(parts, 2) if _pair_chance(pair, len(distinct))]
    serials = [one for (one,) in singles if one.tally.type == "number" and not named_as_label(one.name)]
    found: list[tuple[bool, int, Key, Mask]] = []
    for subjects in [*singles, *pairs]:
        names = [subject.name for subject in subjects]
        chance = _single_chance(subjects[0]) if len(names) == 1 else _pair_chance(subjects, len(distinct))
        most = min(_MOST_REPEATED * len(distinct), chance / _BY_CHANCE)
        # Rows that share a key are often neighbours, so the first rows rule most columns out.
        if chance >= _BY_CHANCE and _repeats(rows.hashes(names)[distinct[:_SCREENED]]).sum() <= most:
            repeats = _repeats(rows.hashes(names)) & rows.filled(names)
            # Among several runs of whole numbers, none is the key unless its name says so.
            rivalled = subjects[0] in serials and len(serials) > 1
            if (count := np.count_nonzero(repeats & ~copies)) <= most * (not rivalled):
                found.append((bool(count) and not named_as_label(names[0]), len(found), Key(tuple(names)), repeats))
    yield from ((key, repeats) for _, _, key, repeats in sorted(found, key=lambda one: one[:2]))


def _can_label(subject: Subject) -> bool:
    return (
        len(subject.tally) > 1
        and subject.role != "text"
        and (subject.tally.type != "number" or is_whole(subject.tally))
    )


def _counts_off(subject: Subject) -> bool:
    """Whether a column can be part of a key: it is a label, or it counts periods or places in even steps."""
    if not subject.is_quantity or named_as_label(subject.name):
        return True
    steps = np.diff(subject.tally.x)
    return bool(subject.tally.x[0] >= 0 and np.median(steps) <= 3 * steps.min())


def _single_chance(subject: Subject) -> float:
    """How many repeats so many values would have, were they drawn at random from their range."""
    tally = subject.body
    if tally.type == "text" or named_as_label(subject.name):
        return math.inf
    steps = np.diff(tally.x)
    return (
        float(tally.n / 2 * steps.min() / np.median(steps) * np.mean(steps <= 1.2 * steps.min())) if len(steps) else 0
    )


def _pair_chance(pair: Sequence[Subject], rows: int) -> float:
    """The same for a pair, which is a key only if its rows fill much of the grid that its levels make."""
    cells = math.prod(subject.tally.distinct for subject in pair)
    return rows**2 / (2 * cells) if 0.98 * rows <= cells <= 3 * rows else 0


def _repeated_rows(rows: _HashedRows, copies: Mask, key: Key | None, repeats: Mask) -> Candidate:
    names, height = list(rows.subjects), rows.held.height
    hashes, count = rows.hashes(names), int(copies.sum())
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    firsts = np.empty_like(sizes)
    firsts[group[~copies]] = np.flatnonzero(~copies)
    repeated, later = firsts[sizes > 1], np.flatnonzero(copies)
    # Copied rows come in the order of their originals.
    run = np.mean((np.diff(later) == 1) & (np.diff(firsts[group[later]]) == 1)) if count > 3 else 0
    clues = _variety(rows, firsts, repeated)
    clues |= {
        "has_key": key is not None and (len(key.columns) == 1 or clues["surprise"] > 0),
        "uneven": math.log(sizes[sizes > 1].mean() / sizes[sizes > 1].min()),
        "run": run,
    }  # fmt: skip
    if key is None or (repeats != copies).any():
        key = Key(tuple(name for name in rows.held.types if name in rows.subjects), blanks=True)
    fullest = min(
        key.columns, key=lambda name: (rows.subjects[name].tally.missing, -rows.subjects[name].tally.distinct, name)
    )
    times = "twice" if sizes.max() == 2 else f"{sizes.max()} times"
    message = f"{counted(count, 'row repeats', 'rows repeat')} an earlier row in every column ({share(count / height)})"
    message = f"every row appears {times}" if sizes.min() == sizes.max() else message
    finding = _finding(rows, Rule(fullest, key), count, message)
    reasons = {
        "surprise": "rows this varied would not repeat by chance", "run": "they come in the order of their originals",
        "near_misses": "other rows differ in only one column",
    }  # fmt: skip
    return Candidate(
        finding=finding,
        topic=TOPIC,
        evidence=clues,
        reasons=reasons,
        question="Can two rows be the same in every column?",
    )


def _variety(rows: _HashedRows, distinct: Ints, repeated: Ints) -> dict[str, float]:
    """The clues of `variety`. Rows come in a random order."""
    compared = np.zeros(rows.held.height, dtype=bool)
    repeated = repeated[:_SCREENED]
    compared[np.sort(distinct)[:_MOST_COMPARED]] = compared[repeated] = True
    some = np.flatnonzero(compared)

    def among(columns: Iterable[str]) -> dict[str, float]:
        names = sorted(columns, key=lambda name: (rows.subjects[name].tally.distinct, name))
        table = np.array([rows.hashes([name])[some] for name in names])
        return variety(table, np.searchsorted(some, repeated), len(distinct)) | {"columns": math.log(len(names))}

    numeric = [name for name, one in rows.subjects.items() if one.tally.type == "number"][:BLOCK]
    results = {numeric[at] for at in computed(rows.held.stack(numeric, distinct[:_STUDIED]))}
    clues = among(rows.subjects.keys() - results)
    # Leaving columns out makes near twins of many rows, which is an excuse only if chance explains the repeats.
    return among(rows.subjects) if results and clues["beyond_chance"] > math.log(_BY_CHANCE) / 2 else clues


def _repeated_key(rows: _HashedRows, key: Key, repeats: Mask) -> Candidate:
    first, count, names = rows.subjects[key.columns[0]], int(repeats.sum()), listed(key.columns)
    values = rows.held.column(first.name).filter(repeats).drop_nulls().unique().sort().head(LISTED).to_list()
    such = f", such as {spell(values[0])}" if values and len(key.columns) == 1 else ""
    message = f"{counted(count, 'row repeats', 'rows repeat')} the {names} of an earlier row{such}; "
    message += f"in {counted(rows.held.height - count, 'other row')} it is unique"
    grid = len(key.columns) > 1 or (first.tally.type != "text" and _single_chance(first) > first.tally.n / 4)
    clues = {"named": named_as_label(first.name), "dense": grid, "share": count / rows.held.height}
    finding = _finding(rows, Rule(first.name, key), count, message, values=tuple(values))
    return Candidate(finding=finding, topic=TOPIC, evidence=clues, question=f"Can two rows have the same {names}?")


def _finding(rows: _HashedRows, rule: Rule, count: int, message: str, values: tuple[Value, ...] = ()) -> Finding:
    message = f"in a sample of {rows.held.height:,} rows, {message}" if rows.sampled else message
    return Finding(
        kind="duplicate", level="note", cause="error", column=rule.column, count=count, values=values, message=message,
        related=() if getattr(rule.claim, "blanks", False) else rule.columns[1:], cells=rule.cells, rule=rule,
        headline=counted(count, "row is a repeat", "rows are repeats"),
        advice="look for a file loaded twice or a join that multiplied rows; the plan's rule can drop the repeats",
    )  # fmt: skip


KIND = Kind(
    name="duplicate",
    finds="rows or keys that repeat",
    propose={"rows": lambda context: context.derived(_study).candidates},
    scope=lambda context: context.derived(_study).scope,
    picture="none",
    urgency=2,
)
