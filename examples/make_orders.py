"""Write three monthly files of a synthetic shop's orders. March was exported badly.

python examples/make_orders.py
"""

import numpy as np
import polars as pl


def orders(month, rows=700):
    rng = np.random.default_rng(month)
    refund = rng.random(rows) < 0.02
    goods, postage = rng.lognormal(3, 0.7, rows).round(2) * np.where(refund, -1, 1), rng.uniform(1, 9, rows).round(2)
    placed = np.datetime64(f"2024-{month:02}-01", "us") + np.sort(rng.integers(0, 28 * 86_400, rows)) * 10**6
    return pl.DataFrame(
        {
            "order_id": month * 100_000 + np.arange(rows),
            "placed": placed,
            "packed": placed + rng.lognormal(7, 0.5, rows).astype(int) * 10**6,
            "channel": rng.choice(["web", "shop", "phone"], rows),
            "units": rng.poisson(9, rows) + 1,
            "weight_kg": rng.gamma(9, 0.3, rows).round(2),
            "distance_km": rng.lognormal(4, 0.6, rows).round(1),
            "goods": goods,
            "postage": postage,
            "total": (goods + postage).round(2),
        }
    )


def exported_badly(table):
    """Without one channel, in pounds, and with one total that lost its postage."""
    total = pl.when(pl.int_range(pl.len()) == 40).then("goods").otherwise("total").alias("total")
    return table.filter(pl.col("channel") != "phone").with_columns((pl.col("weight_kg") / 0.4536).round(2), total)


def save(table, path):
    table.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


if __name__ == "__main__":
    save(orders(1, 3000), "january.csv")
    save(orders(2, 3000), "february.csv")
    save(exported_badly(orders(3, 3000)), "march.csv")
