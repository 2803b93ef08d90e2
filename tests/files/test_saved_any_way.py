"""A table saved in any of the usual ways reads, and is audited, as its clean form."""

import csv
import gzip
import io
from datetime import date, datetime, timedelta
from random import Random

import pytest
import xlsxwriter

import amiss
from amiss import files
from amiss.table import word_column

NAMES = ["town", "zip", "amount", "share", "visits", "day", "seen"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y", "%Y/%m/%d"]


def make_rows(random):
    """Rows with a placeholder, an extreme, a word and a far date."""
    rows = [
        [
            random.choice(["Ely", "Saint-Étienne", "Lee, on Sea", 'The "Hub"', "Köln; Deutz"]),
            f"{random.randrange(30_000):05}",
            round(random.gauss(2000, 1500), 2),
            round(random.uniform(20, 80), 1),
            random.randrange(900, 1800),
            date(2020, 1, 1) + timedelta(random.randrange(900)),
            datetime(2024, 1, 1) + timedelta(seconds=random.randrange(10**7)),
        ]
        for _ in range(random.randrange(150, 300))
    ]
    for column, value, count in [(4, -999, 12), (2, 9_876_543.21, 1), (3, "n/a", 6), (3, None, 4)]:
        for row in random.sample(rows, count):
            row[column] = value
    return rows


def spelled(rows, random):
    decimal, group = random.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0"), (".", "'")])
    money = random.choice(["{}", "${}", "{} €"])
    negative = random.choice(["-{}", "({})", "{}-"])
    share, padding = random.choice(["{}", "{}%", "{} %"]), random.choice(["{}", " {} ", "{:>16}"])
    day, clock = random.choice(DATES), random.choice([" %H:%M:%S", " %I:%M:%S %p"])

    def cell(name, value):
        if isinstance(value, date):
            return value.strftime(day + clock * isinstance(value, datetime))
        if value is None or isinstance(value, str):
            return value or ""
        digits = f"{abs(value):,}".translate({ord(","): group, ord("."): decimal})
        text = {"amount": money, "share": share}.get(name, "{}").format(digits)
        return negative.format(text) if value < 0 else text

    return [[padding.format(cell(*pair)) for pair in zip(NAMES, row, strict=True)] for row in rows]


def laid_out(rows, total, random):
    """The rows with what people put around them, and the 1-based place of each."""
    above = random.choice([[], [["Visits, by town"]], [["Visits"], ["Made:", "today"], []]])
    grid, places = [*above, NAMES], []
    for row in rows:
        grid += [[]] * (random.random() < 0.01)
        grid.append(row)
        places.append(len(grid))
    grid += random.choice([[], [["Total", "", "", "", total, "", ""]]])
    grid += random.choice([[], [[], ["Office of Towns"]], [["Source: a survey, 2024"], ["* rounded"]]])
    if random.random() < 0.5:
        grid = [[*row, *[""] * (len(NAMES) - len(row))] for row in grid]
    if random.random() < 0.3:
        grid = [[*row[:2], "", *row[2:]] if len(row) > 2 else row for row in grid]
    return grid, places


def save(rows, path, random):
    total = sum(row[4] for row in rows)
    if random.random() < 0.2:
        grid, places = laid_out(rows, total, random)
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate(grid):
                sheet.write_row(index, 0, row)
        return places
    grid, places = laid_out(spelled(rows, random), total, random)
    separator, ending, hint = random.choice(",;\t|"), random.choice(["\n", "\r\n", "\r"]), random.random() < 0.2
    text = io.StringIO()
    text.write(f"sep={separator}{ending}" * hint)
    quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(grid)
    content = text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path.write_bytes(gzip.compress(content) if random.random() < 0.2 else content)
    return [place + hint for place in places]


def both_ways(seed, folder):
    random = Random(seed)
    rows = make_rows(random)
    with (folder / "clean.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([NAMES, *rows])
    return rows, save(rows, folder / "saved", random)


@pytest.mark.parametrize("seed", range(40))
def test_the_table_is_the_same(seed, tmp_path):
    rows, places = both_ways(seed, tmp_path)
    table = files.load(tmp_path / "saved")
    assert table.frame.columns == [*NAMES, word_column("share")]
    assert len(table.unsettled) == (table.reading.encoding == "cp1252")
    assert table.frame.rows() == [
        (*(None if cell == "n/a" else cell for cell in row), "n/a" if "n/a" in row else None) for row in rows
    ]
    assert table.places(range(len(rows))).tolist() == places


@pytest.mark.parametrize("seed", range(12))
def test_the_findings_are_the_same(seed, tmp_path):
    both_ways(seed, tmp_path)
    clean, saved = (
        [(each.kind, each.level, each.column, each.values, each.rows, each.message) for each in report.findings]
        for report in map(amiss.audit, [tmp_path / "clean.csv", tmp_path / "saved"])
    )
    assert saved == clean
    assert {"visits", "amount"} <= {column for _, _, column, *_ in clean}


KINDS = [
    lambda random: random.randrange(5),
    lambda random: random.randrange(1990, 2030),
    lambda random: round(random.gauss(0, 100), 2),
    lambda random: date(2020, 1, 1) + timedelta(random.randrange(900)),
    lambda random: random.choice(["m", "F", "kg", "s", "yes", "All", "Total", "Source", "None"]),
    lambda random: random.choice(["Ann Lee", "Lee, Ann", "a; b", "see the note that came with it", "#1", "Q1 2020"]),
    lambda random: random.random() < 0.5,
]


def plain_table(seed):
    """A small table with a header and nothing around it, but with gaps, words and misleading text."""
    random = Random(seed)
    kinds, gaps = random.choices(KINDS, k=random.randint(2, 6)), random.choice([0, 0.1, 0.5])
    names = random.sample(
        ["id", "x", "y", "n", "name", "total", "year", "Date", "m", "unit", "count", "a b"], len(kinds)
    )
    rows = [
        [random.choice(["", "", "?", "NA"]) if random.random() < gaps else kind(random) for kind in kinds]
        for _ in range(random.choice([1, 2, 3, 5, 10, 40]))
    ]
    rows = [row for row in rows if set(row) != {""}] or [[1] * len(kinds)]
    text = io.StringIO()
    csv.writer(text, delimiter=random.choice(",;\t")).writerows([names, *rows])
    return text.getvalue(), tuple(names), len(rows)


@pytest.mark.parametrize("first", range(0, 200, 100))
def test_a_plain_table_loses_no_row(first, load):
    for seed in range(first, first + 100):
        text, names, rows = plain_table(seed)
        table = load(text)
        assert (table.columns, table.frame.height) == (names, rows), text
