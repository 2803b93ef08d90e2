"""What each kind says of one stretch: the message, and a clause for each clue worth naming."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

import numpy as np

from amiss.checks.order.search import Sighting
from amiss.checks.order.series import Ordered
from amiss.findings import Repair
from amiss.immutable import immutable
from amiss.wording import counted, figure, spell

_DOUBTS = {
    "company": "the series does much the same at other times",
    "cycle": "the same happens at this point of other days, weeks or years",
    "shared": "other series do the same at that time",
    "echoed": "other columns move at the same time",
    "slow": "readings this far apart often do so honestly",
}


@immutable
class Words:
    message: str
    question: str
    reasons: Mapping[str, str]
    related: tuple[str, ...] = ()
    repair: Repair | None = field(default=None)


def _repair(factor: float, *, is_larger: bool) -> Repair:
    return Repair(f"{'divide' if is_larger else 'multiply'} by {factor:,.7g}", 1 / factor if is_larger else factor)


def describe(table: Ordered, seen: Sighting, index: int, first: int, last: int) -> Words:
    """`first` and `last` are the places flagged, which for a shift lie to one side of its break."""
    traces, facts = seen.traces, {name: each[index] for name, each in seen.found.facts.items()}
    at, length = int(seen.found.first[index]), last - first + 1
    name = table.layout.columns[int(traces.column(np.array(at)))]

    def when(place: int) -> str:
        return table.when(int(traces.row(np.array(place))))

    def value(place: int) -> str:
        return spell(float(traces.y[place]))

    span = f"at {when(first)}" if length == 1 else f"from {when(first)} to {when(last)}"
    readings = counted(length, "reading")
    match seen.topic.name:
        case "stuck":
            usual = (
                "nearby values seldom repeat" if facts["usual"] < 2 else f"nearby runs seldom pass {facts['usual']:.0f}"
            )
            reasons = dict.fromkeys(["surprise", "near", "beyond", "length"], usual) | {
                "leap": "the series jumps to it and back",
                "catch_up": "the series resumes with a jump",
                "together": "other columns stand still too",
                "limit": "the series may simply rest at its limit",
                "recurs": "it rests at this value at other times",
                "round": "so round a value may have been set",
            }
            message = f"{value(at)} repeats for {readings}, {span}"
            return Words(message, f"Did {name} really stay at {value(at)} {span}?", _DOUBTS | reasons)
        case "interpolated":
            bend = f"elsewhere a step often differs from the last by about {figure(facts['bend'])}"
            reasons = dict.fromkeys(["surprise", "overall", "rough"], bend) | {
                "finer": "they have more decimals than their neighbours",
                "together": "other columns are straight there too",
            }
            message = f"{readings} {span} lie on a straight line from {value(first - 1)} to {value(last + 1)}"
            return Words(message, f"Was {name} really measured {span}?", _DOUBTS | reasons)
        case "copied":
            source = np.array([facts["source"], at])
            rows, other = traces.row(source), table.layout.columns[traces.column(source)[0]]
            series = [table.series(row) for row in rows]
            origin = [f"of {other}"] * (other != name) + [f"in {series[0]}"] * (series[0] != series[1])
            origin.append("at the same times" if when(source[0]) == when(at) else f"that start at {when(source[0])}")
            reasons = {"seam": "the series jumps where they join it", "aligned": "the two are whole days apart"}
            message = f"{readings} {span} are the same as those {' '.join(origin)}"
            return Words(message, f"Was {name} really measured {span}?", _DOUBTS | reasons, (other,) * (other != name))
    usual = f"{'nearby' if seen.topic.name == 'blip' else 'earlier'} steps are seldom over {figure(facts['usual'])}"
    reasons = _DOUBTS | dict.fromkeys(["height", "kink", "calm", "rare", "relative", "clear", "sudden"], usual)
    if seen.topic.name == "blip":
        furthest = first + int(np.abs(traces.y[first : last + 1] - traces.y[first - 1]).argmax())
        verb = "falls" if traces.y[furthest] < traces.y[first - 1] else "leaps"
        message = f"{verb} from {value(first - 1)} to {value(furthest)} {span}"
        message += "" if facts["open"] else f", then returns to {value(last + 1)}"
        reasons |= {"falls": "a running total should never fall", "zero": "no reading nearby comes close to 0"}
        power = np.log10(2 * traces.y[furthest] / traces.y[[first - 1, first - 1 if facts["open"] else last + 1]].sum())
        slip = None
        if length == 1 and 0.8 < abs(power) < 7 and abs(power - round(power)) < 0.15:
            factor = 10.0 ** round(abs(power))
            slip = _repair(factor, is_larger=power > 0)
            message += f", and would fit if {'divided' if power > 0 else 'multiplied'} by {factor:,.0f}"
        return Words(
            f"the series {message}", f"Did {name} really reach {value(furthest)} {span}?", reasons, repair=slip
        )
    message = f"the level moves from about {figure(facts['before'])} to {figure(facts['after'])} at {when(at)}"
    repair = None
    if np.isfinite(factor := float(facts["factor"])):
        message += f", a factor of {factor:,.7g}"
        is_larger = (abs(facts["after"]) > abs(facts["before"])) == (first == at)
        repair = _repair(factor, is_larger=is_larger)
    message += f", which sets apart the {readings} {span}"
    return Words(message, f"Did {name} really change its level at {when(at)}?", reasons, repair=repair)
