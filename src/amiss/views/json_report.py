"""The JSON report: strict, versioned, and the same bytes for the same input."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from datetime import date, time
from typing import Any

import numpy as np

from amiss.findings import Outcome

VERSION = 1
COLUMN_FIELDS = ("name", "role", "missing", "distinct", "read_as")
FIELDS = (
    *("kind", "level", "cause", "column", "values", "count", "rows", "related", "group"),
    *("message", "advice", "evidence", "impact", "places", "confidence", "question", "decided"),
)


def render(outcome: Outcome) -> str:
    """Write the report as JSON, in ASCII so that it survives any encoding and steers no terminal."""
    report = {
        "version": VERSION,
        "rows": outcome.rows,
        "columns": [{name: getattr(column, name) for name in COLUMN_FIELDS} for column in outcome.columns],
        "checked": outcome.checked,
        "unasked": outcome.unasked,
        "rules": [rule.text for rule in outcome.rules],
        "notes": outcome.notes,
        "unit": outcome.unit,
        "findings": [{name: getattr(finding, name) for name in FIELDS} for finding in outcome.findings],
    }
    return json.dumps(_strict(report), indent=2, allow_nan=False)


def _strict(value: Any) -> Any:
    """Reduce a value to what JSON can hold."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    # A key column may hold decimals or UUIDs.
    return value.isoformat() if isinstance(value, date | time) else str(value)
