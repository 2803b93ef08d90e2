"""What the reading fuzzers share."""

import sys
import warnings

import atheris

with atheris.instrument_imports(include=["amiss.files"]):
    import polars as pl

    from amiss.files import spell, type_frame
    from amiss.files.types.formats import named
    from amiss.table import Reading, word_column


def run(target):
    """Fuzz for the seconds given on the command line. Further arguments go to libFuzzer."""
    seconds, *rest = sys.argv[1:] or ["60"]
    warnings.simplefilter("error")
    atheris.Setup(
        [sys.argv[0], f"-max_total_time={int(seconds)}", "-timeout=60", "-print_final_stats=1", *rest], target
    )
    atheris.Fuzz()


def composed(choices, pieces, most):
    """Text made of likely pieces and the odd free character, since random bytes seldom look like a cell."""
    count = choices.ConsumeIntInRange(0, most)
    free = lambda: choices.ConsumeUnicodeNoSurrogates(2)  # noqa: E731
    return "".join(choices.PickValueInList(pieces) or free() for _ in range(count))


def check_column(cells, name, **options):
    """No cell is lost, the format found reads the same again, and what it spells reads back."""
    frame = pl.DataFrame({name: cells}, {name: pl.String})
    table = type_frame(frame, Reading(**options))
    values = table.frame[name]
    words = table.frame.get_column(word_column(name), default=pl.Series([None] * len(cells)))
    for cell, value, word in zip(cells, values.to_physical(), words, strict=True):
        assert value is None or word is None
        assert value is not None or word is not None or "nan" in cell.lower() or not cell.strip(), cell
    assert type_frame(frame, table.reading).frame.equals(table.frame)
    format = table.reading.formats[name]
    assert named(format).read(table.frame.select(spell(pl.col(name), format)).to_series()).equals(values), format
