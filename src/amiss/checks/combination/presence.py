"""Columns that have a value exactly when a flag says so, such as the date on which a case was closed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from amiss.checks.combination.hidden import Hidden
from amiss.checks.combination.suspect import MOST_SUSPECTS, Learned, Suspect
from amiss.checks.combination.tables import Tables
from amiss.checks.evidence.columns import Columns
from amiss.row_rules import Presence, Rule
from amiss.stats.categories import MISSING
from amiss.stats.regressions import inner_products
from amiss.stats.scales import BLOCK
from amiss.table import word_column
from amiss.tally import Mask

MOST_LEVELS, MOST_BROKEN = 5, 0.01
# Rows with a value, and rows without, that it takes to tell.
FEWEST = 15
_SCREENED, _MOST_PER_FLAG = 2000, 4


def presence_rules(tables: Tables, raw: Columns, hidden: Hidden) -> Iterator[Learned]:
    """`raw` are the held rows as they came, since a hidden cell is neither a blank nor a value."""
    blanks: dict[str, Mask] = {}
    for name in tables.roles:
        words = raw.column(word_column(name)) if word_column(name) in raw.types else None
        count = raw.column(name).null_count() - (0 if words is None else words.count())
        if FEWEST <= count <= raw.height - FEWEST and len(blanks) < BLOCK:
            blanks[name] = (raw.column(name).is_null() & (words is None or words.is_null())).to_numpy()
    flags = [name for name in tables.labels if blanks and len(np.unique(tables.study.codes(name))) <= MOST_LEVELS]
    flags = sorted(flags[:BLOCK], key=lambda name: tables.roles[name] != "flag")
    some = slice(None, None, raw.height // _SCREENED + 1)
    screened, done = np.array([blank[some] for blank in blanks.values()], dtype=np.float64), set[str]()
    names = list(blanks)
    for flag in flags:
        codes = raw.codes(flag)
        levels = np.setdiff1d(codes[some], [MISSING])
        among = (codes[some] == levels[:, None]).astype(np.float64)
        empty = inner_products(among, screened)
        strays = np.minimum(empty, among.sum(axis=1)[:, None] - empty).sum(axis=0)
        likely = np.flatnonzero(strays <= 2 * MOST_BROKEN * among.sum() + 2)
        for at in [at for at in likely if names[at] not in (flag, *done)][:_MOST_PER_FLAG]:
            when = levels[2 * empty[:, at] < among.sum(axis=1)]
            known = (codes != MISSING) & ~(hidden.rows.get(flag, np.False_) | hidden.rows.get(names[at], np.False_))
            if learned := _learned(raw, flag, names[at], np.isin(codes, when), blanks[names[at]], known):
                done.add(names[at])
                yield learned


def _learned(raw: Columns, flag: str, name: str, due: Mask, blank: Mask, known: Mask) -> Learned | None:
    rows = np.flatnonzero(known & (due == blank))
    rarer = min(np.count_nonzero(known & due & ~blank), np.count_nonzero(known & ~due & blank))
    if rarer < FEWEST + 10 * len(rows) or len(rows) > MOST_BROKEN * known.sum():
        return None
    rule = Rule(flag, Presence(name, tuple(raw.column(flag).filter(due & known).unique().sort())))
    support = int(known.sum()) - len(rows)
    clues = {"share": len(rows) / known.sum()}
    return Learned(rule, [
        Suspect(row, flag, (name,), "presence", None, float(not blank[row]), clues | {"only_blank": blank[row]},
                settled=False, support=support, rule=rule)
        for row in rows[:MOST_SUSPECTS].tolist()
    ])  # fmt: skip
