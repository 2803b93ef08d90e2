"""Fuzz the typing of dates and times: python fuzz/fuzz_dates.py SECONDS"""

import atheris
from reading_harness import check_column, composed, run

DAYS = [
    *["2024-03-25", "03/04/2024", "25.03.24", "3/25/62", "9999-12-31", "0001-01-01", "25-Mar-24", "5 mars 2024"],
    *["Mon, 25 Mar 2024", "March 5th, 2024", "2024M03", "20240325", "45376", "2024年3月25日", "29/02/2023", " "],
]
CLOCKS = [" ", "T18:05", " 6:05:09 PM", " 24:00", " 23:59:59.9999999", " 18.05.00", " 00:00:00", " 6 pm", " 23:59:60"]
PIECES = ["", "Z", "+01", "-05:30", " UTC", "+9999", "0", "1", "13", "-", "/", ".", ":", " ", "%", "Jan", "2024", "?"]


def target(data):
    choices = atheris.FuzzedDataProvider(data)
    pick = choices.PickValueInList

    def cell():
        text = (pick(DAYS) + pick(CLOCKS)).strip()
        start = choices.ConsumeIntInRange(0, len(text))
        return text[:start] + composed(choices, PIECES, 2) + text[start + choices.ConsumeIntInRange(0, 2) :]

    name, day_first = pick(["x", "date"]), pick([None, True, False])
    check_column([cell() for _ in range(choices.ConsumeIntInRange(1, 4))], name, day_first=day_first)


if __name__ == "__main__":
    run(target)
