import json
import math
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np

from amiss.views.json_report import render


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def test_the_format_of_version_1_still_holds(make):
    finding = make.finding(
        "insulin",
        0,
        count=2,
        rows=(0, 3),
        places=(2, 5),
        related=("skin",),
        evidence={"nearest": 14},
        impact={"mean": 11.0, "mean_without": 22.0},
    )
    outcome = make.outcome([make.column("insulin", [0, 14, 30, 0, math.nan])], [finding], unit="line", notes=("a",))
    stored = json.loads(Path(__file__).with_name("report_v1.json").read_text())
    # A version may gain keys.
    stored |= {"checked": {}, "unasked": [], "rules": []}
    stored["columns"][0] |= {"read_as": None}
    stored["findings"][0] |= {"confidence": None, "question": None, "decided": None}
    assert json.loads(render(outcome)) == stored


def test_awkward_values_stay_strict_json(make):
    values = (math.inf, -math.inf, 2**63 - 1, 1e308, date(1900, 1, 1), datetime(2020, 1, 2, 3), "\x1b\u202e\x7f", True)
    evidence = {"nan": math.nan, "numpy": np.float32(0.5), "nested": {"list": np.array([1.0, math.nan])}}
    finding = make.finding("x", *values, evidence=evidence, rows=(Decimal("1.10"),))
    text = render(make.outcome([make.column("x", [1])], [finding]))
    assert text.replace("\n", "").isprintable()
    (found,) = json.loads(text, parse_constant=refuse)["findings"]
    assert found["values"][:6] == ["Infinity", "-Infinity", 2**63 - 1, 1e308, "1900-01-01", "2020-01-02T03:00:00"]
    assert found["values"][6:] == list(values[6:])
    assert found["evidence"] == {"nan": None, "numpy": 0.5, "nested": {"list": [1.0, None]}}
    assert found["rows"] == ["1.10"]
