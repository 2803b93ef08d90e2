"""Plant faults between the columns and rows of a real table, and honest rows that look like them.

Each planter returns the table, the rows that it touched, and whether they are faults.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from training.planting import places


def _few(rng, table):
    """Mostly a row or two, sometimes a run of them."""
    count = rng.choice([1, 1, 1, 2, 3, max(round(table.height * rng.uniform(0.003, 0.04)), 1)])
    return rng.choice(table.height, count, replace=False)


def _measures(table):
    return [column.name for column in table if column.dtype.is_numeric() and column.n_unique() > 15]


def _numbers(table, name):
    return table[name].cast(pl.Float64).to_numpy().copy()


def _with(table, /, **columns):
    return table.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())


def mistype(rng, table):
    """A slipped point, a wrong first digit, or the value of another row, in several columns' own rows."""
    touched = []
    for name in rng.permutation(_measures(table))[:3]:
        x, rows = _numbers(table, name), _few(rng, table)
        factor = rng.choice([10, 0.1, 10, 0.1, 100, 0.01, rng.uniform(2, 6), 1 / rng.uniform(2, 45)])
        wrong = x[rows] * factor if rng.random() < 0.6 else rng.choice(x, len(rows))
        x[rows] = np.round(wrong, places(x))
        table, touched = _with(table, **{name: x}), [*touched, *rows]
    return table, touched, True


def swap(rng, table):
    names = _measures(table)
    if len(names) < 2:
        return None
    at, rows = rng.integers(len(names) - 1), _few(rng, table)
    first, second = (_numbers(table, name) for name in names[at : at + 2])
    first[rows], second[rows] = second[rows], first[rows]
    return _with(table, **{names[at]: first, names[at + 1]: second}), rows, True


def reverse_amounts(rng, table):
    """Two amounts that come in one order, exchanged in a run of rows."""
    if not (names := _measures(table)) or table.height < 250:
        return None
    low = _numbers(table, name := str(rng.choice(names)))
    high = low + np.round(rng.gamma(2, rng.uniform(0.1, 0.8), len(low)) * np.nanstd(low), places(low))
    rows = rng.choice(len(low), max(round(len(low) * rng.uniform(0.005, 0.03)), 7), replace=False)
    low[rows], high[rows] = high[rows], low[rows]
    return _with(table, **{name: low}, planted_more=high), rows, True


def mislabel(rng, table):
    touched = []
    for name in rng.permutation([column.name for column in table if 2 < column.n_unique() < table.height / 4])[:3]:
        rows = _few(rng, table)[:5]
        others = table[name].gather(rng.choice(table.height, len(rows)))
        table, touched = table.with_columns(table[name].clone().scatter(rows, others)), [*touched, *rows]
    return table, touched, True


def other_unit(rng, table):
    """An amount whose size goes with a category, and some rows of one level in another unit."""
    if not (names := _measures(table)) or table.height < 60:
        return None
    level, x = rng.integers(0, rng.integers(2, 6), table.height), _numbers(table, rng.choice(names))
    ranks = np.nan_to_num(x).argsort().argsort() / len(x) - 0.5
    x = np.exp(rng.normal(3, 2, 6)[level] + rng.uniform(0.2, 1.5) * ranks + rng.normal(0, 0.05, len(x)))
    own = np.flatnonzero(level == 0)
    rows = rng.choice(own, max(min(round(len(own) * rng.uniform(0.02, 0.25)), 60), 1), replace=False)
    x[rows] *= rng.choice([3.28, 3.785, 12, 16, 42, 60, 1000]) ** rng.choice([-1, 1])
    return _with(table, planted_amount=x.round(4), planted_sort=[f"sort {one}" for one in level]), rows, True


def peculiar_level(rng, table):
    """A small category, such as one state in every year, whose rows are all off in one amount."""
    if not (names := _measures(table)):
        return None
    level = rng.permutation(table.height) // rng.integers(2, 9)
    rows, x = np.flatnonzero(level == 0), _numbers(table, name := str(rng.choice(names)))
    factors = (rng.uniform(1.5, 4) * rng.lognormal(0, 0.1, len(rows))) ** rng.choice([-1, 1])
    x[rows] = np.round(x[rows] * factors, places(x))
    return _with(table, **{name: x}, planted_place=[f"place {one}" for one in level]), rows, False


def moved(rng, table):
    """A category recorded twice, between which a few rows really changed."""
    if not (names := [column.name for column in table if 2 < column.n_unique() < table.height / 20]):
        return None
    before, rows = table[str(rng.choice(names))].cast(pl.String), _few(rng, table)
    after = before.clone().scatter(rows, before.gather(rng.choice(table.height, len(rows))))
    return table.select(planted_before="at " + before, planted_after="at " + after), rows, False


def _total(rng, table):
    """Some columns of the table and their sum or product."""
    parts = [_numbers(table, name) for name in rng.permutation(_measures(table))[: rng.integers(2, 4)]]
    if len(parts) < 2:
        return None
    return np.round(parts[0] * parts[1], 2) if rng.random() < 0.3 else np.sum(parts, axis=0)


def break_total(rng, table):
    if (total := _total(rng, table)) is None:
        return None
    rows, spread = np.union1d(_few(rng, table), _few(rng, table)), np.nanstd(total)
    if rng.random() < 0.2:
        rows = rng.choice(table.height, max(round(table.height * rng.uniform(0.02, 0.09)), 2), replace=False)
    size = 1 if rng.random() < 0.3 else len(rows)  # a part that was left out is the same in each row
    total[rows] += np.round(spread * rng.choice([-1, 1], size) * np.exp(rng.uniform(-3.5, 1, size)), places(total))
    return _with(table, planted_total=total), rows, True


def discount(rng, table):
    """A total that is less by a set rate, for some of the rows of one category."""
    if (total := _total(rng, table)) is None:
        return None
    rows = rng.choice(table.height, max(round(table.height * rng.uniform(0.03, 0.1)), 4), replace=False)
    total[rows] = np.round(total[rows] * rng.choice([0.9, 0.8, 0.95, 0.75]), places(total))
    member = np.isin(np.arange(table.height), rows) * 1.0
    return _with(table, planted_total=total, **({"planted_class": member} if rng.random() < 0.7 else {})), rows, False


def loose_total(rng, table):
    """A total that was estimated apart from its parts, so that some rows miss by a little and fewer by more."""
    if (total := _total(rng, table)) is None:
        return None
    rows = np.flatnonzero(rng.random(table.height) < rng.uniform(0.02, 0.3))
    step = 10.0 ** -places(total)
    total[rows] += step * np.rint(rng.choice([-1, 1], len(rows)) * rng.lognormal(0, rng.uniform(0.7, 1.5), len(rows)))
    return _with(table, planted_total=total), rows, False


def _stays(rng, table, lags):
    start = np.datetime64("2015-01-01") + rng.integers(0, rng.choice([200, 1500]), table.height).astype(
        "timedelta64[D]"
    )
    return table.with_columns(planted_from=start, planted_until=start + np.rint(lags).astype("timedelta64[D]"))


def reverse_dates(rng, table):
    """The two dates exchanged, or the wrong year or month in one."""
    lags, rows = rng.gamma(rng.choice([0.7, 1, 2, 4]), rng.choice([2, 5, 30]), table.height), _few(rng, table)[:10]
    lags[rows] = [-lags[rows] - 1, lags[rows] - 365, -rng.uniform(1, 30, len(rows))][rng.integers(3)]
    return _stays(rng, table, lags), rows, True


def early_deliveries(rng, table):
    """A lag that fades out through zero."""
    lags = rng.normal(rng.uniform(2.1, 3.2), 1, table.height) * rng.choice([3, 10, 30])
    return _stays(rng, table, lags), np.flatnonzero(lags < 0), False


def contradict_flag(rng, table):
    """A value where a flag says that there is none; or, honestly, none where one was due."""
    if not (names := _measures(table)):
        return None
    due, rows, fault = rng.random(table.height) < rng.uniform(0.2, 0.8), _few(rng, table), rng.random() < 0.5
    rows, present = rows[due[rows] != fault], due.copy()
    present[rows] = fault
    values = np.where(present, rng.permutation(np.nan_to_num(_numbers(table, names[0]))), np.nan)
    return _with(table, planted_flag=due * 1.0, planted_value=values), rows, fault


def repeat_rows(rng, table):
    """A file loaded twice, a stretch of it, or a few rows anywhere."""
    if table.is_duplicated().mean() > 0.02:
        return None
    start, scattered = rng.integers(table.height // 2), _few(rng, table)
    rows = [np.arange(table.height), np.arange(start, start + 3 + rng.integers(table.height // 3)), scattered][
        rng.integers(3)
    ]
    longer = pl.concat([table, table[rows]])
    if rng.random() < 0.4:
        longer = longer[rng.permutation(longer.height)]
    return longer, np.flatnonzero(longer.is_duplicated()), True


def few_columns(rng, table):
    """Rows that are equal only because the columns that told them apart were left out."""
    if table.is_duplicated().any() or table.width < 3:
        return None
    narrow = table.select(rng.permutation(table.columns)[: rng.integers(2, min(table.width, 8))].tolist())
    return narrow, np.arange(table.height), False


def repeat_few_columns(rng, table):
    """Rows copied among so few columns that some near twins, or even twins, were there already."""
    narrow = few_columns(rng, table)
    return narrow and repeat_rows(rng, narrow[0])


def repeat_key(rng, table):
    """Two records under one number; or, honestly, numbers drawn at random from a range of no great width."""
    fault = rng.random() < 0.7
    numbers = np.arange(table.height) + 1000 if fault else rng.integers(0, table.height * 30, table.height)
    rows = _few(rng, table)[: 1 + table.height // 100] if fault else np.arange(table.height)
    numbers[rows] = rng.choice(numbers, len(rows)) if fault else numbers
    name = rng.choice(["planted_id", "planted_entry"]) if fault else "planted_label"
    key = pl.Series(name, [f"K{number}" for number in numbers] if not fault or rng.random() < 0.5 else numbers)
    return table.with_columns(key), np.flatnonzero(key.is_duplicated()), fault


BETWEEN_COLUMNS = [mistype] * 6 + [swap, swap, mislabel, mislabel, mislabel, break_total, break_total, discount]
BETWEEN_COLUMNS += [loose_total, other_unit, other_unit, moved, reverse_dates, early_deliveries, contradict_flag]
BETWEEN_COLUMNS += [peculiar_level, reverse_amounts]
BETWEEN_ROWS = [repeat_rows, repeat_rows, few_columns, few_columns, repeat_few_columns, repeat_few_columns, repeat_key]
