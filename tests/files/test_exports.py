"""Files laid out as real programs lay them out: the names are found, and every row, and nothing else."""

import re
from datetime import date, timedelta
from pathlib import Path
from random import Random

import pytest

CASES = re.findall(
    r"^== (.*?): (.*)\n((?:(?!== ).*\n)*)", Path(__file__).with_name("exports.txt").read_text("utf-8"), re.MULTILINE
)
TOWNS = ["Ely", "Bath", "St Ives", "Wells", "Ripon", "Truro", "York", "Leeds"]


def made(layout, rows, random):
    def cell(kind, row):
        day = date(2024, 1, 13) + timedelta(row)
        return {
            "date": day.isoformat(),
            "dmy": day.strftime("%d.%m.%Y"),
            "time": f"{row % 24:02}:{random.randrange(60):02}:00",
            "year": 1950 + row,
            "i": row + 1,
            "digit": row % 9 + 1,
            "n": random.randrange(900),
            "x": f"{random.uniform(10, 99):.2f}",
            "comma": f"{random.uniform(10, 99):.2f}".replace(".", ","),
            "town": random.choice(TOWNS),
        }[kind]

    def lines(line):
        if not re.search(r"\{\w+\}", line):
            return [line]
        return [re.sub(r"\{(\w+)\}", lambda field, row=row: str(cell(field[1], row)), line) for row in range(rows)]

    return "".join(f"{each}\n" for line in layout.rstrip().replace("→", "\t").split("\n") for each in lines(line))


@pytest.mark.parametrize(("names", "layout"), [case[1:] for case in CASES], ids=[case[0] for case in CASES])
def test_the_table_is_found(load, names, layout):
    for rows in (8, 60):
        table = load(text := made(layout, rows, Random(rows)))
        assert ("|".join(table.columns), table.frame.height) == (names, rows)
        assert table.frame.equals(load(text, formats=table.reading.formats).frame)


QUANTITIES = {
    "Temperature": "°C",
    "Humidity": "%",
    "Level": "m",
    "pH": "-",
    "CO2": "ppm",
    "Tilt": "arcsec",
    "Pulses": "",
}
DETAILS = {
    "Serial number": lambda random: random.choice(["", "SN ", "A"]) + str(random.randrange(1000, 10**7)),
    "Model": lambda random: random.choice(["TH-45", "Probe 2", "HygroLog"]),
    "Site": lambda random: random.choice(TOWNS),
    "Channel": lambda random: str(random.randrange(1, 5)),
    "Calibrated": lambda random: f"2023-0{random.randrange(1, 9)}-01",
    "Remark": lambda random: random.choice(["", "", "new battery"]),
}


def stacked(random):
    """A logger's file: details in any order, captioned or not, with the quantities among them and the units last."""
    quantities = random.sample(list(QUANTITIES), random.randint(1, 6))
    keys, caption = random.choice([["Date", "Time"], ["Timestamp"]]), random.choice([None, 0, -1])

    def row(name, cells):
        corner = [""] * len(keys)
        if caption is not None:
            corner[caption] = name
        return corner + cells

    head = [row(name, [DETAILS[name](random) for _ in quantities]) for name in random.sample(list(DETAILS), 4)]
    head.insert(random.choice([4, 4, 3]), row("Quantity", quantities))
    head.append(row("Unit", [QUANTITIES[name] for name in quantities]))
    if random.random() < 0.6:
        head[-1][: len(keys)] = keys
    rows, separator, gaps = random.choice([10, 100]), random.choice(",;\t"), random.choice([0, 0, 0.2])
    text = "".join(separator.join(cells) + "\n" for cells in head)
    for line in made("{date}" + (separator if len(keys) > 1 else " ") + "{time}", rows, random).splitlines():
        readings = ["" if random.random() < gaps else f"{random.uniform(0, 99):.1f}" for _ in quantities]
        text += separator.join([line, *readings]) + "\n"
    return text, quantities, rows


def test_any_stack_of_details_is_a_header(load):
    for seed in range(100):
        text, quantities, rows = stacked(Random(seed))
        table = load(text)
        assert table.frame.height == rows, text
        if not {"Tilt", "Pulses"} & set(quantities):  # a row of unknown units can pass for the names
            assert all(map(str.__contains__, table.columns[-len(quantities) :], quantities)), text
