"""Altered copies of the labelled tables, with their labels: the same faults, as other extracts would show them."""

from __future__ import annotations

import json

import numpy as np
import polars as pl

from training.tables import truths


def _alterations(rng, table, facts):
    """Each one's name, its table, and the rows of the original that it holds."""
    every, keys = np.arange(table.height), [facts["time"], *filter(None, [facts["by"]])]
    place = table.select(pl.int_range(pl.len()).over(facts["by"] or pl.lit(0))).to_series().to_numpy()
    size = table.select(pl.len().over(facts["by"] or pl.lit(0)) + 0 * pl.int_range(pl.len())).to_series().to_numpy()
    for parts in 2, 5:
        for part in range(parts * bool(size.max() >= 150 * parts)):
            yield f"part {part + 1} of {parts}", table, every[place * parts // size == part]
    if size.max() >= 500:
        yield "thinned", table, every[place % 3 == 0]
    yield "gappy", table, every[rng.random(table.height) < 0.8]
    for name in facts["judged"] if len(facts["judged"]) > 1 else ():
        yield f"column {facts['judged'].index(name)}", table.select(*keys, name), every
    for number, label in enumerate(table[facts["by"]].unique(maintain_order=True)[:4] if facts["by"] else ()):
        yield f"series {number}", table, every[(table[facts["by"]] == label).to_numpy()]
    steps = {name: table[name].diff().abs().replace(0, None).median() for name in facts["judged"]}
    yield "coarse", table.with_columns((pl.col(name) / step).round() for name, step in steps.items()), every


def _relabelled(facts, table, rows):
    """An event that the alteration has all but removed becomes arguable."""
    events, arguable, judged = [], [], [name for name in facts["judged"] if name in table.columns]
    for event in (*facts["events"], *facts["arguable"]):
        start, end = np.searchsorted(rows, [event["start"], event["end"] + 1]).tolist()
        if end > start and event["column"] in judged:
            whole = event["end"] + 1 - event["start"]
            is_whole = end - start >= min(whole, 8) or (event.get("kind") == "shift" and 30 < start < len(rows) - 30)
            (events if event in facts["events"] and is_whole else arguable).append(
                event | {"start": start, "end": end - 1}
            )
    return facts | {"events": events, "arguable": arguable, "judged": judged, "clean": not events}


def write_variants(folder, into):
    """Fill a folder that can be scored as the original can."""
    rng, labels = np.random.default_rng(0), {}
    into.mkdir(parents=True, exist_ok=True)
    for name, facts in truths(folder).items():
        original = pl.read_csv(folder / name, infer_schema_length=None)
        for alteration, table, rows in _alterations(rng, original, facts):
            if alteration == "coarse" and any(original[each].eq(-9999).any() for each in facts["judged"]):
                continue
            table[rows].write_csv(into / f"{alteration}, {name}")
            labels[f"{alteration}, {name}"] = _relabelled(facts, table, rows)
    (into / "truth.json").write_text(json.dumps(labels), encoding="utf-8")
    return into
