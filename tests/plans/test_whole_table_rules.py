"""Rules that need more than a plain row: repeats across batches, and moments across a change of the clocks."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import amiss
from amiss import Plan
from amiss.engines.streaming import source as streaming
from amiss.plans import clean_file


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_repeats_are_found_across_batches(form, streamed, run, monkeypatch):
    if streamed:
        monkeypatch.setattr("amiss.files.reader.MOST_BYTES_HELD", 0)
        monkeypatch.setattr("amiss.files.columnar._MOST_CELLS_HELD", 0)
    monkeypatch.setattr("amiss.engines.repeated_keys._BATCH_ROWS", 300)
    monkeypatch.setattr("amiss.engines.streaming.repeated_hashes.AT_ONCE", 500)
    monkeypatch.setattr(clean_file, "_BATCH_CELLS", 1)
    monkeypatch.setattr(streaming, "BATCH_CELLS", 400)
    table = pl.DataFrame({"id": [*range(2500), 7, 2000], "n": [1, 2] * 1251})
    getattr(table, f"write_{form}")(f"in.{form}")
    plan = Plan.from_toml('version = 2\n[[rule]]\nunique = ["id"]\naction = "drop"')
    plan.save("plan.toml")
    run(f"clean in.{form} --plan plan.toml -o out.{form}")
    assert amiss.read(f"out.{form}").equals(table.head(2500))
    assert pl.read_csv(next(iter(clean_file.Path().glob("*.changes.csv"))))["row"].to_list() == [2500, 2501]
    report = amiss.audit(table.lazy(), plan=plan)
    assert [finding.rows for finding in report.findings if finding.kind == "duplicate"] == [(2500, 2501)]
    assert report.flags(table.lazy()).collect().filter(kind="duplicate")["row"].to_list() == [2500, 2501]


@pytest.mark.parametrize("kind", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas])
def test_moments_in_a_time_zone_are_compared_as_moments(kind):
    start = pl.Series([datetime(2024, 10, 26, 23, tzinfo=UTC) + timedelta(minutes=20 * step) for step in range(12)])
    table = pl.DataFrame({"start": start, "end": start + timedelta(minutes=30)})
    table = table.with_columns(pl.all().dt.convert_time_zone("Europe/Paris"))
    claims = ['holds = "end - start == 30 minutes"', 'holds = "end > start"', 'unique = ["start"]']
    plan = Plan.from_toml("version = 2\n" + "".join(f'[[rule]]\n{claim}\naction = "drop"\n' for claim in claims))
    assert not [finding for finding in amiss.audit(kind(table), plan=plan).findings if finding.rule]
    assert amiss.engines.to_polars(plan.apply(kind(table))).shape == (12, 2)
