"""Small made-up tables, for what real ones hold too little of: dates, labels, plain noise and honest look-alikes."""

from __future__ import annotations

import numpy as np
import polars as pl

from training import planting
from training.planting import Plant, some


def _size(rng, least=8, most=6000):
    return int(np.exp(rng.uniform(np.log(least), np.log(most))))


def _honest(table):
    return table, [Plant(name, None, None, fault=False) for name in table]


def _noise(rng, n):
    scale = 10 ** rng.uniform(0, 3)
    x = [
        lambda: rng.normal(rng.choice([0, 3, 6, 15]), 1, n),
        lambda: rng.standard_t(rng.uniform(2.5, 6), n) + rng.choice([0, 8]),
        lambda: rng.lognormal(0, rng.uniform(0.3, 1.8), n),
        lambda: rng.gamma(rng.uniform(0.5, 4), 1, n) * (rng.random(n) < rng.choice([1, 0.7, 0.3])),
        lambda: 1 + rng.pareto(rng.uniform(1.1, 3.5), n),
        lambda: rng.beta(*rng.uniform(0.8, 4, 2), n) + rng.choice([0, 1]),
        lambda: rng.negative_binomial(rng.uniform(0.5, 20), rng.uniform(0.1, 0.9), n) / scale,
    ][rng.integers(7)]()
    return (x * scale).round(rng.choice([0, 0, 1, 2, 4, -1 * (scale > 10)]))


def noise(rng):
    n = _size(rng, most=20_000)
    return _honest({f"x{number}": _noise(rng, n) for number in range(rng.integers(1, 8 if n < 3000 else 3))})


def heavy_tails(rng):
    """A short sample of a long tail is the look-alike of a stray."""
    n, scale = _size(rng, most=2000), 10 ** rng.uniform(0, 3)
    bells = {f"t{k}": rng.standard_t(rng.uniform(2.5, 4), n) + rng.choice([0, 8]) for k in range(4)}
    amounts = {f"p{k}": 1 + rng.pareto(rng.uniform(1.1, 3), n) for k in range(4)}
    return _honest({name: (x * scale).round(3) for name, x in (bells | amounts).items()})


def handfuls(rng):
    return _honest({f"x{number}": _noise(rng, n) for n in [rng.integers(7, 14)] for number in range(12)})


def two_units(rng):
    """Some rows of a measurement in its other usual unit."""
    name, centre, spread, factor, offset = [
        ("weight", 72, 0.11, 2.2046, 0), ("weight", 165, 0.11, 1 / 2.2046, 0), ("height", 170, 0.05, 1 / 2.54, 0),
        ("height", 67, 0.05, 2.54, 0), ("height", 1.7, 0.05, 100, 0), ("temp", 37, 0.015, 1.8, 32),
    ][rng.integers(6)]  # fmt: skip
    x = rng.normal(centre, centre * spread, _size(rng, 100))
    rows = some(rng, len(x), high=0.2)
    x[rows] = x[rows] * factor + offset
    return {name: x.round(2)}, [Plant(name, set(x.round(2)[rows].tolist()), planting.FAR)]


def past_a_limit(rng):
    """A reading that its quantity rules out, though it lies no further off than a long tail would reach."""
    name, median, spread, limit = [
        ("age", 45, 0.25, 122), ("pass_rate", 65, 0.12, 100), ("pct", 60, 0.15, 100), ("bmi", 28, 0.3, 110),
        ("hours_per_day", 7, 0.35, 24), ("mother_age", 28, 0.22, 62), ("bedrooms", 3, 0.5, 30), ("gpa", 3, 0.1, 5),
    ][rng.integers(8)]  # fmt: skip
    x = (median * rng.lognormal(0, spread, _size(rng, 60))).round(rng.integers(2))
    x = np.append(x[x < limit], wrong := round(limit * rng.uniform(1.1, 1.6)))
    return {name: x}, [Plant(name, [wrong], planting.FAR[:2])]


def faulty_noise(rng):
    x = (
        _noise(rng, _size(rng, 30))
        if rng.random() < 0.6
        else rng.normal(rng.uniform(40, 200), 10, _size(rng, 9)).round(1)
    )
    found = planting.IN_NUMBERS[rng.integers(len(planting.IN_NUMBERS))](rng, "x", x)
    return {"x": x}, [found] if found else []


def strays(rng):
    """One value, or a clump, far outside a bell."""
    n, centre = _size(rng, most=20_000), rng.choice([0, 50, 80, 170])
    count = 1 if rng.random() < 0.6 else len(some(rng, n, high=0.3))
    far = (
        centre
        + 10 * rng.choice([-1, 1]) * rng.uniform(8, 16 if count == 1 else 40)
        + rng.normal(0, rng.choice([0, 4]), count)
    ).round(1)
    x = np.append(rng.normal(centre, 10, n).round(1), far)
    return {"x": x}, [Plant("x", set(far.tolist()), planting.FAR[:2], unless=("slip",))]


def minus_one(rng):
    x = rng.poisson(rng.uniform(0.5, 3), _size(rng, 200))
    x[some(rng, len(x), 0.007, 0.25)] = -1
    return {"x": x}, [Plant("x", [-1], ("code",))]


def stray_amount(rng):
    x = rng.lognormal(rng.uniform(2, 8), rng.uniform(0.3, 1.5), _size(rng, 30)).round(2)
    x[0] = round(x.max() * 10 ** rng.uniform(1.3, 3.5), 2)
    return {"x": x}, [Plant("x", [x[0]], planting.FAR[:2])]


def few_values(rng):
    """A handful of values, of which one is of quite another size."""
    x = rng.normal(80, rng.choice([0, 4, 10]), rng.integers(5, 16)).round()
    if rng.random() < 0.3:  # mostly one value, and a step or two above it
        x = np.append(np.full(len(x), 80), [160, 240])
        return {"x": np.append(x, far := 80 * rng.integers(30, 200))}, [Plant("x", [far], planting.FAR[:2])]
    far = float(rng.choice([x[0] * 1000, x[0] * 10 + 3, rng.integers(3, 15)]))
    return {"x": np.append(x, far)}, [Plant("x", [far], planting.FAR[:2])]


def large_in_everything(rng):
    n = _size(rng, 50)
    size = np.append(rng.normal(50, rng.uniform(4, 12), n), rng.uniform(130, 350))
    return _honest(
        {"a": size.round(1), "b": (size * rng.lognormal(rng.uniform(0, 3), rng.uniform(0.03, 0.15), n + 1)).round(1)}
    )


def scales(rng):
    n, top, low = (
        _size(rng, 50),
        rng.choice([4, 5, 5, 7, 7, 9, 10, 15, 20, 100]),
        rng.choice([0, 0, 1, 1, 1, -1, -2, -3]),
    )
    levels = np.arange(low, top + 1 if low >= 0 else 1 - low)
    shares = rng.dirichlet(np.full(len(levels), rng.choice([2, 20]))) + rng.choice([0, 0.3, 1]) * (levels == levels[-1])
    uneven = rng.choice([1, 2, 3, 4, 6, 7, 8, 9, 12], rng.integers(3, 6), replace=False)
    return _honest({"x": rng.choice(levels, n, p=shares / shares.sum()), "y": rng.choice(uneven, n)})


def open_ended_count(rng):
    top = rng.integers(6, 16)
    x = np.minimum(rng.negative_binomial(rng.uniform(1, 3), rng.uniform(1.2, 4) / (top + 3), _size(rng, 500)), top)
    return {"x": x}, [Plant("x", [top], ("ceiling",))]


def price_list(rng):
    prices = np.sort(
        rng.choice([5, 9, 15, 19, 25, 29, 39, 49, 59, 69, 79, 149, 199, 299, 499], rng.integers(3, 9), replace=False)
    )
    prices = np.append(prices, 99 if prices[-1] < 99 else 999)
    return _honest(
        {rng.choice(["price", "x"]): rng.choice(prices, _size(rng, 50), p=rng.dirichlet(np.full(len(prices), 2)))}
    )


def closed_days(rng):
    days = np.datetime64("2020-01-01") + np.arange(_size(rng, 60, 1500))
    takings = rng.normal(1, rng.uniform(0.05, 0.25), len(days)) * 10 ** rng.uniform(2, 4)
    closed = days.astype(int) % 7 == rng.integers(7)
    return _honest({"day": days, rng.choice(["x", "sales", "visitors"]): np.where(closed, 0, takings.round())})


_LEVELS = """Granted/Refused approved/declined/refused valid/invalid Given/Not_given known/unknown reported/not_reported
US/UK/NK/DK/FR/DE JFK/XNA/LAX/ORD/SFO/UNK/TBD */**/***/**** +/- +/-/++ A/B/X/U/C S/M/L/X 0/1A/1B/2A/2B ND/SD/NY/NE/NC
pending/shipped/delivered control/test default/custom/premium specified/unspecified rated/unrated""".split()


def honest_words(rng):
    n, levels = _size(rng, 30, 2000), [level.replace("_", " ") for level in rng.choice(_LEVELS).split("/")]
    titles = [
        f"Title {number}" if number % 2 else f"The {chr(65 + number % 26) * (number // 26 + 2)}" for number in range(n)
    ]
    titles[0] = rng.choice(["Unknown", "Missing", "The Unknown Soldier", "Refused", "?"])
    named = [
        *map(str, range(1, rng.integers(10, 40))),
        *rng.choice(["X Y", "Free", "DNF DNS", "Ground", "Pass", "K PK"]).split(),
    ]
    table = {"level": rng.choice(levels, n), "title": titles, "number": rng.choice(named, n)}
    return _honest({name: table[name] for name in table if name == "level" or rng.random() < 0.3})


def odd_words(rng):
    n = _size(rng, 200)
    levels, odd = [
        (rng.choice(["y n", "M F", "Yes No", "male female"]).split(), rng.choice(["u", "X", "nk", "dk", "9", "U"])),
        ([f"{size}M" for size in range(5, 60)], rng.choice(["Varies", "see notes", "on request"])),
        (["1", "6 or more"], rng.choice(["02-Mar", "4-May"])),
    ][rng.integers(3)]
    x = rng.choice(levels, n).astype(object)
    x[some(rng, n, 0.02)] = str(odd)
    return {"x": x.tolist()}, [Plant("x", [odd], ("word",))]


def question_marks(rng):
    x = rng.choice(["clerk", "night nurse", "cook", "driver", "other"][: rng.integers(2, 6)], _size(rng, 100))
    x[some(rng, len(x), 0.01)] = "?"
    return {"x": x}, [Plant("x", ["?"], ("word",))]


def _days(rng, n):
    span = int(np.exp(rng.uniform(np.log(200), np.log(20_000))))
    ago = rng.integers(0, span, n) if rng.random() < 0.5 else rng.exponential(span / 4, n).astype(int)
    return np.datetime64("2024-12-31") - rng.integers(0, 5000) - ago


def honest_births(rng):
    year = rng.normal(1970, 12, _size(rng, 1500, 9000)).round()
    for boom in rng.choice(year, 4):
        year[some(rng, len(year), 0.003, 0.012)] = boom
    return _honest({"birth_year": year})


def none_for_some(rng):
    """An amount that is 0 just where a flag says so, or else for no reason."""
    n, name, fault = _size(rng, 100), rng.choice(["x", "rent", "price", "salary", "area"]), rng.random() < 0.4
    has = rng.random(n) < rng.uniform(0.15, 0.95)
    amount = (rng.normal(1, rng.uniform(0.05, 0.2), n) * 10 ** rng.uniform(2, 4)).round() * has
    return {name: amount, "has": rng.permutation(has) if fault else has}, [Plant(name, [0], ("zero",), fault)]


def twins(rng):
    """Two columns in lockstep, of which one is 0 in some rows at random."""
    a = rng.gamma(rng.uniform(1, 3), 5, n := _size(rng, 500)).round(2)
    b = (a * rng.uniform(1, 9) * rng.normal(1, 0.03, n)).round(1)
    b[some(rng, n, 0.03, 0.2)] = 0
    return {"a": a, "b": b}, [Plant("b", [0], ("zero",))]


def honest_dates(rng):
    days = _days(rng, n := _size(rng, 30))
    if rng.random() < 0.5:  # a few events long before the rest
        days[: rng.integers(1, 6)] = days.min() - rng.integers(400, 30_000)
        return {"day": days}, [Plant("day", [days[0].item()], ("date",), fault=False)]
    if rng.random() < 0.3:  # busy days, as releases and deadlines make
        rows = some(rng, n, 0.1, 0.6)
        days[rows] = rng.choice(days[:30], len(rows))
    return _honest({"day": days})


def default_date(rng):
    days = _days(rng, _size(rng, 100))
    known = rng.choice(
        ["1900-01-01", "1970-01-01", "9999-12-31", "2099-12-31", "1899-12-30", "1901-01-01", "2050-01-01"]
    )
    value = [np.datetime64(known), np.datetime64(known), days.min() - rng.integers(3000, 30_000), days[0]][
        rng.integers(4)
    ]
    days[some(rng, len(days), 0.003 if value == np.datetime64(known) else 0.02)] = value
    return {"day": days}, [Plant("day", [value.item()], ("date", "default"))]


def coarse_dates(rng):
    days = _days(rng, _size(rng, 200))
    rows, (unit, later) = some(rng, len(days), 0.05, 0.6), [("M", 0), ("Y", 0), ("M", 14)][rng.integers(3)]
    days[rows] = days[rows].astype(f"datetime64[{unit}]").astype("datetime64[D]") + later
    return {"day": days}, [Plant("day", None, ("coarse",))]


def default_year(rng):
    n, name = _size(rng, 1500, 9000), rng.choice(["birth_year", "yob", "year_built", "x"])
    year, kind, rows = (
        rng.normal(rng.uniform(1960, 1985), 12, n).round(),
        rng.choice(["a", "b"], n),
        some(rng, n, 0.02, 0.1),
    )
    year[rows] = value = rng.choice([1900, 1970, 1969, 1980])
    kind[rows], kind[some(rng, n, 0.003, 0.01)] = "c", "c"
    return {name: year} | ({"kind": kind} if rng.random() < 0.5 else {}), [Plant(name, [value], ("default",))]


def default_position(rng):
    n, digits, names = _size(rng, 500), rng.choice([1, 3, 5]), [("lat", "lon"), ("a", "b")][rng.integers(2)]
    points, rows = rng.normal([40, -98], rng.uniform(1, 8), (n, 2)).round(digits), some(rng, n, 0.02, 0.1)
    fault = rng.random() < 0.6  # or else the flats of one building
    points[rows if fault else rows[:7]] = point = points[0] + fault * rng.choice([0, 0, 40])
    plants = [Plant(name, [value], ("default",), fault) for name, value in zip(names, point.tolist(), strict=True)]
    return dict(zip(names, points.T, strict=True)), plants


def questionnaire(rng):
    """Answers on short scales, with the same codes for no answer throughout."""
    n, table, plants = _size(rng, 200), {}, []
    codes = [[9], [8, 9], [7, 9], [8], [0, 8, 9], [99], [77, 99], [-1], [-9], [-8, -9], [999]][rng.integers(11)]
    for name in map(str, range(rng.choice([1, 2, 4, 8]))):
        top = rng.choice([2, 2, 3, 4, 5, 7] if codes[-1] != 8 and 7 not in codes else [2, 2, 3, 4])
        x = rng.choice(np.arange(1, top + 1), n, p=rng.dirichlet(np.full(top, 4))) - (
            0 not in codes and rng.random() < 0.3
        )
        for code in codes:
            x[some(rng, n, 0.0005, 0.05) if code else some(rng, n, 0.1, 0.5)] = code
        table[name] = x if rng.random() < 0.97 or codes[-1] < 99 else np.full(n, codes[-1])
        plants += [
            Plant(name, codes, ("code", "zero") if top == 2 else ("code",)),
            Plant(name, [0], ("zero",), 0 in codes),
        ]
    return table, plants


def labels(rng):
    """Among keys that are otherwise unique, one that repeats is a default. Among invoices, one is just long."""
    n, fault = _size(rng, 200, 3000), rng.random() < 0.5
    keys = rng.choice(10**7, n, replace=False) + 10**7
    keys = keys if fault else rng.choice(keys[: int(n * rng.uniform(0.3, 1))], n)
    keys[some(rng, n, 0.04 if fault else 0.01, 0.15 if fault else 0.03)] = value = rng.choice(
        [keys[0], 11111111 if fault else keys[0]]
    )
    if rng.random() < 0.5:
        return {"id": [f"u{key}@a.org" for key in keys]}, [Plant("id", [f"u{value}@a.org"], ("label",), fault)]
    return {"id": keys}, [Plant("id", [value], ("label",), fault)]


def postcodes(rng):
    n, count, fault = _size(rng, 1000), rng.integers(40, 200), rng.random() < 0.6
    codes, home, rows = (
        rng.choice(np.arange(10_000, 99_000), count, replace=False),
        rng.integers(0, count, n),
        some(rng, n, 0.02, 0.1),
    )
    if not fault:  # a large district that straddles a border
        home[rows] = rng.choice([9, 10], len(rows))
    code = codes[home]
    code[rows] = codes[9]
    return {"zip": code, "town": [f"town {place // 10}" for place in home]}, [
        Plant("zip", [codes[9]], ("label",), fault)
    ]


MAKERS = (
    [noise] * 16
    + [heavy_tails] * 6
    + [handfuls] * 4
    + [strays, two_units] * 2
    + [faulty_noise] * 8
    + [strays, questionnaire, honest_words, scales] * 2
)
MAKERS += [few_values, few_values, large_in_everything, open_ended_count, price_list, closed_days, none_for_some]
MAKERS += [twins, odd_words, honest_births, honest_dates, default_date, coarse_dates, default_year, default_position]
MAKERS += [labels, postcodes, stray_amount, past_a_limit, minus_one, question_marks]


def table(rng) -> tuple[str, pl.DataFrame, list[Plant]]:
    maker = MAKERS[rng.integers(len(MAKERS))]
    columns, plants = maker(rng)
    return maker.__name__, pl.DataFrame({str(name): values for name, values in columns.items()}), plants
