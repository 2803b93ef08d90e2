"""False alarms on clean simulated columns, beside the power to find planted faults.

python benchmarks/silence.py [REPEATS]
"""

import sys

import numpy as np

import amiss

SIZES = (9, 30, 100, 1_000, 10_000, 1_000_000)


def zero_inflated(rng, n):
    return rng.gamma(rng.choice([0.7, 1, 1.5]), 300, n).round(2) * (rng.random(n) < rng.uniform(0.1, 0.8))


def rating(rng, n):
    top = rng.choice([5, 7, 10])
    return rng.choice(np.arange(1, top + 1), n, p=rng.dirichlet(np.full(top, 2)))


FAMILIES = {
    "normal": lambda rng, n: rng.normal(rng.choice([0, 30, 100]), 10, n),
    "lognormal": lambda rng, n: rng.lognormal(3, rng.choice([0.5, 1, 1.5]), n),
    "exponential": lambda rng, n: rng.exponential(20, n),
    "Pareto": lambda rng, n: 10 * (1 + rng.pareto(rng.choice([1.2, 2, 3]), n)),
    "t, 3 degrees": lambda rng, n: rng.choice([0, 50]) + 5 * rng.standard_t(3, n),
    "uniform": lambda rng, n: rng.uniform(rng.choice([0, 50]), 100, n),
    "Poisson": lambda rng, n: rng.poisson(rng.choice([0.5, 3, 20]), n),
    "negative binomial": lambda rng, n: rng.negative_binomial(rng.choice([1, 2, 5]), rng.choice([0.1, 0.3]), n),
    "zero-inflated": zero_inflated,
    "rounded": lambda rng, n: rng.choice([rng.normal(50, 15, n), rng.lognormal(3, 0.8, n)]).round(rng.integers(-1, 2)),
    "rating scale": rating,
}


def some(rng, x, share):
    """The positions of a share of the rows, and at least one."""
    return rng.choice(len(x), max(round(share * len(x)), 1), replace=False)


def put(rng, x, share, value):
    x[some(rng, x, share)] = value
    return x, value


def scaled(rng, x, factor):
    row = some(rng, x, 0)
    x[row] *= factor
    return x, x[row][0]


def capped(x):
    limit = float(f"{np.quantile(x, 0.93):.2g}")
    return np.minimum(x, limit), limit


def heights(rng, n):
    return rng.normal(170, 10, n).round(1)


def amounts(rng, n):
    return rng.lognormal(5, 0.8, n).round(2)


FAULTS = {
    "one value 10 SD out, normal": lambda rng, n: put(rng, heights(rng, n), 0, 270.3),
    "one value times 10, normal": lambda rng, n: scaled(rng, heights(rng, n), 10),
    "one value times 1,000, lognormal": lambda rng, n: scaled(rng, amounts(rng, n), 1000),
    "2% are -999, lognormal": lambda rng, n: put(rng, amounts(rng, n), 0.02, -999),
    "5% are 0, normal": lambda rng, n: put(rng, heights(rng, n), 0.05, 0),
    "2% are 99, ratings 1 to 5": lambda rng, n: put(rng, rng.integers(1, 6, n), 0.02, 99),
    "top 7% capped, lognormal": lambda rng, n: capped(amounts(rng, n)),
    "10% filled with the mean": lambda rng, n: put(rng, x := amounts(rng, n), 0.1, round(x.mean(), 2)),
}


def warnings(x):
    return amiss.audit({"x": x}).warnings


def false_alarms(make, n, repeats, rng):
    """The share of clean columns warned of at all, below the median, and above it."""
    alarms = np.zeros(3)
    for _ in range(repeats):
        x = make(rng, n)
        low = [finding.values[0] < np.median(x) for finding in warnings(x)]
        alarms += [bool(low), any(low), not all(low)]
    return alarms / repeats


def power(plant, n, repeats, rng):
    planted = (plant(rng, n) for _ in range(repeats))
    return np.mean([any(value in finding.values for finding in warnings(x)) for x, value in planted])


def main(repeats):
    rng = np.random.default_rng(2027)
    runs = {n: repeats if n < 100_000 else max(repeats // 10, 1) for n in SIZES}
    sizes = " | ".join(f"{n:,}" for n in SIZES)
    print(f"| clean family | {sizes} | pooled | low tail | high tail |\n|" + " --- |" * (len(SIZES) + 4))
    pooled = []
    for name, make in FAMILIES.items():
        rates = np.array([false_alarms(make, n, runs[n], rng) for n in SIZES])
        pooled.append(rates)
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in (*rates[:, 0], *rates.mean(axis=0))) + " |")
    rates = np.mean(pooled, axis=0)
    print("| all | " + " | ".join(f"{rate:.2%}" for rate in (*rates[:, 0], *rates.mean(axis=0))) + " |")
    print(f"\n| planted fault | {sizes} |\n|" + " --- |" * (len(SIZES) + 1))
    for name, plant in FAULTS.items():
        print(f"| {name} | " + " | ".join(f"{power(plant, n, runs[n] // 2 + 1, rng):.0%}" for n in SIZES) + " |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
