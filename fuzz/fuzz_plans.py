"""Fuzz plans: any text gives a plan that can be applied, checked against and renewed, or else an AmissError.

python fuzz/fuzz_plans.py -max_total_time=600
"""

import sys
import warnings
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal

import atheris
import polars as pl

with atheris.instrument_imports(include=["amiss.plans", "amiss.batches.check", "amiss.engines.expressions"]):
    from amiss import AmissError, Plan, audit, check

TABLE = pl.DataFrame(
    {
        "int": pl.Series([0, 1, -9, 99, None, 5], dtype=pl.Int8),
        "float": [0.0, 1.5, -999.0, float("inf"), float("nan"), 1e300],
        "money": [Decimal("1.25"), Decimal(0), None, Decimal(99), Decimal(1), Decimal(5)],
        "worded": ["1", "?", "2.5", "<0.01", None, "5"],
        "text": ["a", "b", "=c", "", None, "99"],
        "level": pl.Series(["a", "b", "a", None, "a", "b"], dtype=pl.Enum(["a", "b"])),
        "day": [date(2020, 1, 1), date(1900, 1, 1), None, date(9999, 12, 31), date(2020, 2, 29), date(2021, 1, 1)],
        "at": pl.Series([datetime(2020, 1, 1, hour) for hour in range(6)]).dt.replace_time_zone("Europe/Paris"),
        "clock": [time(hour) for hour in range(6)],
        "truth": [True, False, None, True, True, False],
        "none": [None] * 6,
    }
)
PROPOSAL = audit(TABLE).plan()

NAMES = [*(f'"{name}"' for name in TABLE.columns), '"absent"']
SCALARS = [
    *["0", "1", "-9", "99", "1.5", "-999", "0.001", "1e300", "-1e308", "5e-324", "inf", "-inf", "nan", "true"],
    *["9223372036854775807", "18446744073709551615", '"?"', '"a"', '"99"', '""', '"nan"', '"2020-01-01"', '"<0.01"'],
    *["2020-01-01", "0001-01-01", "9999-12-31", "2020-03-29T02:30:00", "2020-01-01T01:00:00+05:00", "01:00:00"],
]
ACTIONS = ["keep", "flag", "blank", "cap", "replace", "rescale", "drop"]


def composed(choices):
    """A plan that is nearly right, since random bytes seldom get past the TOML parser."""
    pick = choices.PickValueInList

    def some(make, most=3):
        return [make() for _ in range(choices.ConsumeIntInRange(1, most))]

    def scalar():
        return pick(SCALARS)

    def listed(count=None):
        return f"[{', '.join([scalar() for _ in range(count)] if count else some(scalar))}]"

    def keys(makers):
        return [f"{key} = {makers[key]()}" for key in dict.fromkeys(some(lambda: pick(list(makers))))]

    def condition():
        return f"{{ {pick(NAMES)} = {listed()} }}"

    def entry():
        action = pick(ACTIONS)
        tests = {"values": listed, "below": scalar, "above": scalar, "between": lambda: listed(2), "day": lambda: "1"}
        needs = {"replace": f"to = {scalar()}", "rescale": f"factor = {scalar()}"}.get(action, "")
        cells = keys(tests | {"where": condition, "unless": condition})
        return "\n".join(["[[entry]]", f"column = {pick(NAMES)}", f'action = "{action}"', needs, *cells])

    valid = keys({"min": scalar, "max": scalar, "values": listed, "action": lambda: f'"{pick(ACTIONS)}"'})
    kind = pick(["number", "number", "date", "datetime", "text", "time", "boolean"])
    baseline = keys(
        {
            "spread": lambda: listed(5),
            "limits": lambda: listed(2),
            "known": listed,
            "categories": listed,
            "commonest": scalar,
            "placeholders": lambda: f"[{listed(2)}]",
        }
    )
    form = pick(["text", "integer", "number 1.234,5", "date %d/%m/%Y", "date %", "boolean a/b", "time %H"])
    sections = [
        f"[valid]\n{pick(NAMES)} = {{ {', '.join(valid)} }}",
        f'[baseline.columns]\n{pick(NAMES)} = {{ type = "{kind}", {", ".join(baseline)} }}',
        f'[reading.formats]\n{pick(NAMES)} = "{form}"',
    ]
    entries = [entry() for _ in range(choices.ConsumeIntInRange(0, 2))]
    return "\n".join(
        ["version = 1", *entries, *(section for section in sections if choices.ConsumeIntInRange(0, 3) == 1)]
    )


def one_input(data):
    choices = atheris.FuzzedDataProvider(data)
    text = composed(choices)
    if choices.ConsumeIntInRange(0, 3) == 1:
        at = choices.ConsumeIntInRange(0, len(text))
        text = text[:at] + choices.ConsumeUnicodeNoSurrogates(12) + text[at + choices.ConsumeIntInRange(0, 8) :]
    try:
        plan = Plan.from_toml(text)
    except AmissError:
        return
    if len(text) % 8 == 0:  # renewing is slow
        assert plan.renewed(PROPOSAL).entries[: len(plan.entries)] == plan.entries
    with suppress(AmissError):
        cleaned, log = plan.apply(TABLE), plan.changes(TABLE)
        assert cleaned.height == TABLE.height - log["column"].null_count()
    with suppress(AmissError):
        check(TABLE, plan if plan.baseline else replace(plan, baseline=PROPOSAL.baseline)).to_json()


if __name__ == "__main__":
    warnings.simplefilter("error")
    atheris.Setup([sys.argv[0], "-len_control=0", "-max_len=200", *sys.argv[1:]], one_input)
    atheris.Fuzz()
