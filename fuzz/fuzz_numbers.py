"""Fuzz the typing of numbers: python fuzz/fuzz_numbers.py SECONDS"""

import atheris
from reading_harness import check_column, composed, run

PIECES = [
    *["", "0", "1", "12", "250", "999", "9223372036854775808", ".", ",", "'", " ", "\u00a0", "-", "+", "\u2212"],
    *[
        "(",
        ")",
        "e",
        "E-",
        "308",
        "%",
        "$",
        "€",
        " kg",
        "R$ ",
        "*",
        " p",
        "[1]",
        "inf",
        "nan",
        "?",
        "<",
        "\uff11",
        "true",
    ],
]


def target(data):
    choices = atheris.FuzzedDataProvider(data)
    decimal = choices.PickValueInList([None, ".", ","])
    check_column([composed(choices, PIECES, 7) for _ in range(choices.ConsumeIntInRange(1, 6))], "x", decimal=decimal)


if __name__ == "__main__":
    run(target)
