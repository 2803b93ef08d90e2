"""Fold a new proposal into an earlier plan's text, keeping every decision and comment in it."""

from __future__ import annotations

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import tomlkit
from tomlkit.items import Table

from amiss.cells import Cells
from amiss.plans.contents import Contents
from amiss.plans.entries import LEARNED, Entry
from amiss.plans.write import VERSION, baseline_settings, literal, reading_settings, settings, spell_entry


def merge(text: str, old: Contents, proposal: Contents) -> str:
    """The `text` of `old`, with the entries for what is new and with the baseline renewed."""
    document = editable(text)
    _renew_reading(document, old, proposal)
    _renew_baseline(document, old, proposal)
    subjects = {entry.rule.subject for entry in old.rules if entry.rule}
    # An unbroken rule that the old plan lacks, among columns that it knew, was deleted or did not hold then.
    renewing = document["version"] > 1
    rules = [
        entry
        for entry in proposal.rules
        if entry.rule and entry.rule.subject not in subjects
        if not (renewing and entry.reason == LEARNED and old.baseline.keys() >= set(entry.columns))
    ]
    entries, added = list(_unheard_of(old, proposal.entries)), ""
    fuller = any(column.tails or column.common for column in proposal.baseline.values())
    if rules or fuller or any(entry.question for entry in entries):
        document["version"] = VERSION
    for name, new in ("entry", entries), ("rule", rules):
        spelled = "".join(map(spell_entry, new))
        if spelled and isinstance(document.get(name), tomlkit.items.Array):  # written as `entry = [{...}]`
            document[name].extend(tomlkit.value(literal(table)) for table in tomllib.loads(spelled)[name])
        else:
            added += spelled
    merged = _after_entries(document.as_string(), added)
    return merged.replace("\n", "\r\n") if "\r\n" in text else merged


def editable(text: str) -> Any:
    """A plan's text as a document that keeps its comments and spelling."""
    return tomlkit.parse(text.replace("\r\n", "\n").rstrip("\n") + "\n")


def _after_entries(text: str, added: str) -> str:
    """Insert text above the first section that follows the entries and rules, and above that section's comments."""
    last = max((found.end() for found in re.finditer(r"(?m)^[ \t]*\[\[", text)), default=0)
    for found in re.compile(r"(?m)^(?:[ \t]*\n)*(?:#.*\n)*[ \t]*\[\s*(valid|quantities|reading|baseline)\b").finditer(
        text, last
    ):
        with suppress(ValueError):
            tomllib.loads(text[: found.start()])  # it fails at a heading that is only quoted in a string
            return text[: found.start()] + added + text[found.start() :]
    return text + added


def _unheard_of(old: Contents, proposed: Sequence[Entry]) -> Iterator[Entry]:
    """The part of each proposal that the old plan does not speak of, under any condition."""
    spoken: dict[str, list[Cells]] = defaultdict(list)
    for entry in old.decisions:
        spoken[entry.column] += () if entry.rule else entry.cells
    for name, baseline in old.baseline.items():
        # A known placeholder that has no entry lost it to someone who wants it left alone.
        spoken[name].append(Cells(name, values=tuple(value for value, _ in baseline.placeholders)))
    for entry in proposed:
        if cells := tuple(filter(None, (_remainder(case, spoken[entry.column]) for case in entry.cells))):
            yield replace(entry, cells=cells)


def _remainder(case: Cells, earlier: Sequence[Cells]) -> Cells | None:
    if case in earlier:
        return None
    left = replace(case, values=tuple(value for value in case.values if not any(_names(c, value) for c in earlier)))
    if case.between and len(set(case.between)) == 1 and any(case.between[0] in other.values for other in earlier):
        left = replace(left, between=None)  # a range of one value is that value
    for test in ("below", "above", "between", "day"):
        if any(_speaks_of(other, case, test) for other in earlier if other.where in ((), case.where)):
            gone: dict[str, Any] = {test: None} | ({"month": None} if test == "day" else {})
            left = replace(left, **gone)
    return left if left == case or not left.is_open else None


def _speaks_of(earlier: Cells, case: Cells, test: str) -> bool:
    """Whether an earlier case settles one test of a new one. A tail stays decided when its cut moves."""
    if test != "between" or not case.between:
        return getattr(earlier, test) is not None
    with suppress(TypeError):
        low, high = cast("tuple[Any, Any]", case.between)
        if earlier.between and earlier.between[0] <= high and earlier.between[1] >= low:
            return True
    return all(_names(earlier, end) for end in case.between)


def _names(case: Cells, value: Any) -> bool:
    if value in case.values or str(value) in map(str, case.values):
        return True
    with suppress(TypeError):  # a word lies in no range
        return bool(
            (case.below is not None and value < case.below)
            or (case.above is not None and value > case.above)
            or (case.between and case.between[0] <= value <= case.between[1])
        )
    return False


def _renew_reading(document: Any, old: Contents, proposal: Contents) -> None:
    """Add what the old plan lacks. Only a setting that was asked for replaces one that it has."""
    had, new = reading_settings(old.reading), proposal.reading
    asked = {key: value for key, value in reading_settings(new).items() if key not in new.guessed}
    for key, value in (reading_settings(new) | had | asked).items():
        if had.get(key) != value:
            _section(document, "reading")[key] = value
    changed = any(had.get(key, value) != value for key, value in asked.items())
    for name, form in new.formats.items():
        if old.reading.formats.get(name) in (None, "blank") or changed:
            _section(_section(document, "reading"), "formats")[name] = form


def _renew_baseline(document: Any, old: Contents, proposal: Contents) -> None:
    if not proposal.baseline:
        return
    for key, value in baseline_settings(proposal).items():
        _section(document, "baseline")[key] = value
    columns = _section(document["baseline"], "columns")
    for name, now in proposal.baseline.items():
        was = old.baseline.get(name)
        if was is not None and was.pinned:
            continue
        if was is not None:  # a placeholder stays known through a batch that happens to lack it
            absent = [pair for pair in was.placeholders if pair[0] not in dict(now.placeholders)]
            now = replace(now, placeholders=(*now.placeholders, *absent))
        if now != was:
            _put(columns, name, settings(now))


def _put(columns: Any, name: str, table: Mapping[str, Any]) -> None:
    if not isinstance(section := columns.get(name), Table):
        columns[name] = tomlkit.value(literal(table))
        return
    for key in section.keys() - table.keys():
        del section[key]
    section.update({key: tomlkit.value(literal(value)) for key, value in table.items()})


def _section(parent: MutableMapping[str, Any], name: str) -> Any:
    if name not in parent:
        parent[name] = tomlkit.inline_table() if isinstance(parent, tomlkit.items.InlineTable) else tomlkit.table()
    return parent[name]
