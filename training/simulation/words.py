"""Words that stand for missing, and honest levels that look like them."""

from __future__ import annotations

from training.planting import Plant, some
from training.simulation.plain import honest, row_count

_LEVELS = """Granted/Refused approved/declined/refused valid/invalid Given/Not_given known/unknown reported/not_reported
US/UK/NK/DK/FR/DE JFK/XNA/LAX/ORD/SFO/UNK/TBD */**/***/**** +/- +/-/++ A/B/X/U/C S/M/L/X 0/1A/1B/2A/2B ND/SD/NY/NE/NC
0/1-2/3-5/6+ 0/A/B/AB M/F/I y/n/p pending/shipped/delivered control/test
default/custom/premium specified/unspecified rated/unrated""".split()


def honest_words(rng):
    n, levels = row_count(rng, 30, 2000), [level.replace("_", " ") for level in rng.choice(_LEVELS).split("/")]
    titles = [
        f"Title {number}" if number % 2 else f"The {chr(65 + number % 26) * (number // 26 + 2)}" for number in range(n)
    ]
    titles[0] = rng.choice(["Unknown", "Missing", "The Unknown Soldier", "Refused", "?"])
    named = [
        *map(str, range(1, rng.integers(10, 40))),
        *rng.choice(["X Y", "Free", "DNF DNS", "Ground", "Pass", "K PK"]).split(),
    ]
    sizes = [rng.choice(["Studio", "Total", "Never"])] * 4 + [f"{number} to {number + 4}" for number in range(0, 70, 5)]
    table = {
        "size": rng.choice(sizes, n),
        "level": rng.choice(levels, n),
        "title": titles,
        "number": rng.choice(named, n),
    }
    return honest({name: table[name] for name in table if name == "level" or rng.random() < 0.3})


def odd_words(rng):
    n = row_count(rng, 200)
    levels, odd = [
        (rng.choice(["y n", "M F", "Yes No", "male female"]).split(), rng.choice(["u", "X", "nk", "dk", "9", "U"])),
        (
            ["blue", "within a day", "north east"],
            rng.choice(["--", "*", "unk", "N.C.", "n.d.", "<unset>"]),
        ),
        ([f"{size}M" for size in range(5, 60)], rng.choice(["Varies", "see notes", "on request"])),
        (["1", "6 or more"], rng.choice(["02-Mar", "4-May"])),
    ][rng.integers(4)]
    x = rng.choice(levels, n).astype(object)
    x[some(rng, n, 0.02)] = str(odd)
    return {"x": x.tolist()}, [Plant("x", [odd], ("word",))]


def question_marks(rng):
    x = rng.choice(["clerk", "night nurse", "cook", "driver", "other"][: rng.integers(2, 6)], row_count(rng, 100))
    x[some(rng, len(x), 0.01)] = "?"
    return {"x": x}, [Plant("x", ["?"], ("word",))]
