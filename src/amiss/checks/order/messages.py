"""What each kind says of one stretch: the message, and a clause for each clue worth naming."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from amiss.checks.order.search import Sighting
from amiss.checks.order.series import Ordered
from amiss.findings import Repair
from amiss.immutable import immutable
from amiss.stats.order.traces import Traces, quantiles, spanned
from amiss.tally import Ints
from amiss.wording import counted, figure, spell

_DOUBTS = {
    "company": "the series does much the same at other times",
    "cycle": "the same happens at this point of other days, weeks or years",
    "scheduled": "the same happens at this point of other days, weeks or years",
    "shared": "other series do the same at that time",
    "slow": "readings this far apart often do so honestly",
}


@immutable
class Telling:
    message: str
    question: str
    reasons: Mapping[str, str]
    related: tuple[str, ...] = ()
    repair: Repair | None = None


class _Flagged:
    """One stretch, and how to name its places. `at` is where it was measured: for a shift, the break."""

    def __init__(self, table: Ordered, seen: Sighting, index: int, first: int, last: int) -> None:
        self.table, self.traces, self.first, self.last = table, seen.traces, first, last
        self.facts = {name: each[index] for name, each in seen.found.facts.items()}
        self.at = int(seen.found.first[index])
        self.column = table.layout.columns[int(seen.traces.column(np.array(self.at)))]
        self.span = f"at {self.when(first)}" if first == last else f"from {self.when(first)} to {self.when(last)}"
        self.readings = f"{counted(last - first + 1, 'reading')} {self.span}"

    def when(self, place: int) -> str:
        return self.table.when(int(self.traces.row(np.array(place))))

    def value(self, place: int) -> str:
        return spell(float(self.traces.y[place]))


def describe(table: Ordered, seen: Sighting, index: int, first: int, last: int) -> Telling:
    """`first` and `last` are the places flagged, which for a shift lie to one side of its break."""
    tell = {"stuck": _stuck, "interpolated": _interpolated, "copied": _copied, "blip": _blip, "shift": _shift}
    return tell[seen.kind](_Flagged(table, seen, index, first, last))


def _stuck(run: _Flagged) -> Telling:
    longest, value = run.facts["usual"], run.value(run.at)
    usual = "nearby values seldom repeat" if longest < 2 else f"nearby runs seldom pass {longest:.0f}"
    reasons = dict.fromkeys(["unexcused", "near", "outlasts", "length"], usual) | {
        "leap": "the series jumps to it and back",
        "catch_up": "the series resumes with a jump",
        "together": "other columns stand still too",
        "floor": "the series may simply rest at its limit",
        "recurs": "it rests at this value at other times",
        "round": "so round a value may have been set",
    }
    message = f"{value} repeats for {counted(run.last - run.first + 1, 'reading')}, {run.span}"
    return Telling(message, f"Did {run.column} really stay at {value} {run.span}?", _DOUBTS | reasons)


def _interpolated(line: _Flagged) -> Telling:
    bend = f"elsewhere a step often differs from the last by about {figure(line.facts['bend'])}"
    reasons = dict.fromkeys(["surprise", "overall", "rough"], bend) | {
        "finer": "they have more decimals than their neighbours",
        "together": "other columns are straight there too",
    }
    message = f"{line.readings} lie on a straight line from {line.value(line.first - 1)} to {line.value(line.last + 1)}"
    return Telling(message, f"Was {line.column} really measured {line.span}?", _DOUBTS | reasons)


def _copied(copy: _Flagged) -> Telling:
    places = np.array([copy.facts["source"], copy.at])
    other, start = copy.table.layout.columns[copy.traces.column(places)[0]], copy.when(places[0])
    theirs, own = (copy.table.series(row) for row in copy.traces.row(places))
    related = () if other == copy.column else (other,)
    origin = [f"of {name}" for name in related] + [f"in {theirs}"] * (theirs != own)
    origin.append("at the same times" if start == copy.when(copy.at) else f"that start at {start}")
    reasons = {"seam": "the series jumps where they join it"}
    message = f"{copy.readings} are the same as those {' '.join(origin)}"
    return Telling(message, f"Was {copy.column} really measured {copy.span}?", _DOUBTS | reasons, related)


def _blip(blip: _Flagged) -> Telling:
    y, before, after, is_open = blip.traces.y, blip.first - 1, blip.last + 1, blip.facts["open"]
    furthest = blip.first + int(np.abs(y[blip.first : after] - y[before]).argmax())
    verb = "falls" if y[furthest] < y[before] else "leaps"
    message = f"the series {verb} from {blip.value(before)} to {blip.value(furthest)} {blip.span}"
    message += "" if is_open else f", then returns to {blip.value(after)}"
    reasons = _jump_reasons("nearby", blip.facts["usual"])
    reasons |= dict.fromkeys(["falls", "fitful"], "a running total should never fall") | {
        "zero": "no reading nearby comes close to 0",
        "negative": "the series is hardly ever negative",
        "glitchy": "the series has plainer glitches too",
    }
    return Telling(message, f"Did {blip.column} really reach {blip.value(furthest)} {blip.span}?", reasons)


def slipped(traces: Traces, first: Ints, last: Ints) -> Repair | None:
    """The power of ten, if there is one, that would put every reading of these blips among its neighbours."""
    course = quantiles(traces.beside(traces.y, first, last, 2), 0.34, 0.67).mean(axis=0)
    powers = np.log10(traces.y[spanned(first, last)] / np.repeat(course, last - first + 1))
    power = np.rint(np.median(powers))
    # The larger the slip, the less the readings' own scatter could pass for it.
    is_slip = 0 < abs(power) < 7 and (np.abs(powers - power) < min(0.15 * abs(power), 0.4)).all()
    return _repair(10.0 ** abs(power), is_larger=power > 0) if is_slip else None


def _shift(side: _Flagged) -> Telling:
    before, after, when, repair = side.facts["before"], side.facts["after"], side.when(side.at), None
    message = f"the level moves from about {figure(before)} to {figure(after)} at {when}"
    if np.isfinite(factor := float(side.facts["factor"])):
        message += f", a factor of {factor:,.7g}"
        repair = _repair(factor, is_larger=(abs(after) > abs(before)) == (side.first == side.at))
    message += f", which sets apart the {side.readings}"
    question = f"Did {side.column} really change its level at {when}?"
    reasons = _jump_reasons("earlier", side.facts["usual"])
    reasons |= dict.fromkeys(["near", "far"], "each side keeps to its own level")
    return Telling(message, question, reasons, repair=repair)


def _jump_reasons(which: str, step: float) -> dict[str, str]:
    usual = f"{which} steps are seldom over {figure(step)}"
    return _DOUBTS | dict.fromkeys(["bend", "overall", "excess", "rare", "leap", "clear", "sudden"], usual)


def _repair(factor: float, *, is_larger: bool) -> Repair:
    return Repair(f"{'dividing' if is_larger else 'multiplying'} by {factor:,.7g}", 1 / factor if is_larger else factor)
