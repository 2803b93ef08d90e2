"""Fuzz the finding of tables, which must give a table or an AmissError: python fuzz/fuzz_layout.py SECONDS"""

import tempfile
from pathlib import Path

import atheris
import polars as pl
from reading_harness import composed, run

from amiss import AmissError
from amiss.files import load
from amiss.table import Edits, Reading

CELLS = [
    *["", " ", "name", "town", "a b", "1", "2", "3", "2.5", "1,5", "2019", "2020", "2024-03-25", "?", "kg", "(1)", "0"],
    *["Total", "Source: us", "# note", "---", "sep=", '"', '"x"', '"a\nb"', '="07"', "\r", "é", ",", ";", "\t", "*"],
]


def content(choices):
    if choices.ConsumeIntInRange(0, 7) == 0:
        return choices.ConsumeBytes(300)
    separator, width = choices.PickValueInList([",", ";", "\t", "|", " "]), choices.ConsumeIntInRange(1, 5)

    def line():
        cells = choices.PickValueInList([width] * 8 + [0, 1, width + 1])
        return separator.join(composed(choices, CELLS, 1 + choices.ConsumeBool()) for _ in range(cells))

    text = choices.PickValueInList(["\n", "\r\n"]).join(line() for _ in range(choices.ConsumeIntInRange(1, 12)))
    return text.encode(choices.PickValueInList(["utf-8"] * 6 + ["utf-16", "cp1252"]), errors="replace")


def target(data):
    choices = atheris.FuzzedDataProvider(data)
    reading = Reading(header_row=choices.PickValueInList([None] * 5 + [0, 1, 2]))
    path.write_bytes(content(choices))
    try:
        table = load(path, reading)
    except AmissError as error:
        assert "\n" not in str(error)
        return
    rows = table.frame.height
    places = table.places(range(rows))
    assert rows and places == sorted(set(places))
    if table.rewrite:
        same = b"".join(table.rewrite(lambda batch: Edits()))
        assert same == path.read_bytes() or b"\r" in same  # mixed line ends are made alike
        blank = {table.columns[-1]: ([0], pl.Series([None]))}
        assert b"".join(table.rewrite(lambda batch: Edits(blank, added=pl.DataFrame({"n": range(len(batch.text))}))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        run(target)
