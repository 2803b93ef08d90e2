"""Run the audit's own kinds on a batch in the company of its baseline, and keep what the plan has not seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from amiss.batches.column import ACCEPT, ASK, BatchColumn, is_plain, jumped
from amiss.batches.stand_in import pooled, stand_in
from amiss.cells import Cells, Condition
from amiss.checks.context import Context
from amiss.checks.evidence.rows import Rows
from amiss.checks.evidence.shapes import Shape, shape_of
from amiss.checks.judge import shipped_judge
from amiss.checks.registry import KINDS
from amiss.checks.resolve import WARN
from amiss.checks.stages import Checked, run_stages
from amiss.checks.subject import Subject
from amiss.engines.source import Source, Summary
from amiss.findings import LISTED, Finding
from amiss.knowledge.missing_words import sense_of
from amiss.parts import Part
from amiss.plans import Plan
from amiss.plans.baseline import doubt_of, is_calendar
from amiss.plans.quantities import measures
from amiss.plans.typed_values import alike
from amiss.tally import DAY, Tally, Value
from amiss.wording import HOLDS, share, spell, spell_all

# These two describe the shape of a column, which the stand-in does not keep.
_KINDS = KINDS.keys() - {"mixture", "heaping"}
# A finding that rests on the batch's rows alone stops a pipeline only if the judge is this sure, or it is large.
_SURE = 0.9


def examine(
    plan: Plan, source: Source, summary: Summary, columns: Mapping[str, BatchColumn]
) -> tuple[Checked, dict[str, list[Finding]]]:
    """What the stages made of these columns, and the news in each."""
    summary = replace(summary, tallies={name: column.tally for name, column in columns.items()})
    company = {name: stand_in(column) for name, column in columns.items()}
    subjects = {name: _subject(column, company[name], summary) for name, column in columns.items()}
    said = measures(plan, {name: subject.body for name, subject in subjects.items()})
    subjects |= {name: subjects[name].read_as(measure) for name, measure in said.items()}
    # To the later stages, what the plan accounts for is as good as found.
    known = [
        column.finding("placeholder", "warning", "error", values, 0, message="", advice="", cells=column.accounted)
        for column in columns.values()
        if (values := [value for case in column.accounted for value in case.values])
    ]
    context = Context(
        source=source, summary=summary, subjects=subjects, rows=Rows(summary.sample, summary.tallies),
        findings=tuple(known), by=plan.by if summary.rows and columns.keys() >= set(plan.by) else (),
        time=plan.time if plan.time is False or plan.time in columns else None,
    )  # fmt: skip
    checked, found = run_stages(context, _KINDS, shipped_judge), defaultdict[str, list[Finding]](list)
    for finding in checked.context.findings:
        if finding.message and (finding.level == "warning" or finding.question):
            found[finding.column].append(finding)
    return checked, {name: _news(one, company[name], found[name], columns) for name, one in columns.items()}


def _subject(column: BatchColumn, company: Tally, summary: Summary) -> Subject:
    """The batch's own tally, with the stand-in pooled into what is judged."""
    label = summary.codebooks[column.name].label if column.name in summary.codebooks else None
    subject = Subject.of(column.name, pooled(column.rest, company), label)
    role = column.baseline.role if len(company) > 1 and column.baseline.role not in ("flag", None) else subject.role
    return replace(subject, tally=column.tally, role=role)


def _news(
    column: BatchColumn, company: Tally, findings: Sequence[Finding], columns: Mapping[str, BatchColumn]
) -> list[Finding]:
    by_value, by_row = list[Finding](), list[Finding]()
    for finding in findings:
        if finding.cells and (
            all(map(is_plain, finding.cells)) or (finding.kind, finding.group) == ("placeholder", None)
        ):
            by_value.append(finding)
        elif finding.question and finding.kind not in ("extreme", "duplicate"):
            continue  # the planned table may have fallen just short of the same question
        elif finding.kind == "combination" and finding.rule:
            # Had the planned table kept this rule, the plan would have it, unless someone has deleted it.
            by_row.append(replace(finding, level="note"))
        elif finding.kind == "extreme" and not finding.rule:
            continue  # far within its group, which the baseline knows better than the batch does
        elif (judged := as_usual(finding, columns)).level == "warning" or finding.level == "warning":
            by_row.append(judged)
            # A stretch that holds every cell with its values has said all that there is to say of them.
            if judged.level == "warning" and 0 < column.part(finding.values).count(column.tally) <= finding.count:
                column = replace(column, covered=[*column.covered, Cells(column.name, finding.values)])
    return [*by_row, *_new_values(column, company, by_value)]


def found_rate(doubt: str, columns: Iterable[BatchColumn]) -> float:
    """The share of the planned table's rows that the audit doubted so, in any of these columns."""
    return min(sum((column.baseline.found or {}).get(doubt, 0) for column in columns), 1)


def as_usual(finding: Finding, columns: Mapping[str, BatchColumn]) -> Finding:
    """A finding about rows or their order: a warning if the planned table makes it a surprise, and otherwise a note."""
    concerned = columns.keys() if finding.kind == "duplicate" else columns.keys() & {finding.column, *finding.related}
    rate, column = found_rate(doubt_of(finding), (columns[name] for name in sorted(concerned))), columns[finding.column]
    if rate:
        finding = replace(finding, message=f"{finding.message}; {share(rate)} of the plan's rows were like this")
    sure = (finding.confidence or 1) >= _SURE and not rate
    # Some rows repeat by chance in many tables, and one step sets any number of rows apart.
    slack = {"duplicate": 0.02 * bool(finding.question), "shift": 0.5}.get(finding.kind, 0)
    if sure or jumped(finding.count, column.tally.rows, rate, column.seen, slack):
        return _answered(finding)
    return replace(finding, level="note")


def _answered(finding: Finding) -> Finding:
    """The warning for what the audit would only have asked about: the baseline has the answer."""
    if finding.level == "warning":
        return finding
    message = f"{finding.message}; that is new since the plan was made"
    return replace(finding, level="warning", question=None, confidence=None, message=message)


def _new_values(column: BatchColumn, company: Tally, findings: Sequence[Finding]) -> Iterator[Finding]:
    """The kinds say what a value is, and the baseline whether it is news. What breaks its limits is always reported."""
    rest, baseline, bounds = column.rest, column.baseline, _bounds(column)
    wordy = len(baseline.placeholders) >= LISTED  # the baseline lists only the commonest
    for finding in findings:
        part = Part.of(rest, finding.cells)
        if not part or (part.words and wordy):
            continue
        rate, warned = Part.of(company, finding.cells).count(company) / max(company.n, 1), finding.level == "warning"
        new = not rate and (not (part - Part.of(rest, bounds)).entries.any() or _is_new_code(column, finding))
        grown = warned and not new and _has_grown(column, finding, part.count(rest), rate)
        if grown or (new and (warned or finding.kind == "placeholder")):
            yield _answered(finding)
            rest = part.removed_from(rest)
    if rest.words:
        words, count = sorted(rest.words, key=lambda word: -rest.words[word]), sum(rest.words.values())
        yield column.finding(
            "placeholder", "note" if wordy and 2 * count < column.tally.rows else "warning", "error", words, count,
            message=f"{column.holding(words, count)}, in a column of {HOLDS[rest.type]}; the plan has not met that",
            advice=f"add an entry that blanks it, or {ASK}", headline=f"A word among {HOLDS[rest.type]}",
        )  # fmt: skip
    for bound in bounds:
        yield from past_limit(column, rest, bound, baseline.spread)
    if baseline.categories and len(rest):
        yield from _categories(column, rest)


def _is_new_code(column: BatchColumn, finding: Finding) -> bool:
    """Whether it is a stand-in that the planned table cannot have held, and is either sure or of a telling shape."""
    baseline, value = column.baseline, finding.values[0] if finding.values else None
    if finding.kind != "placeholder" or value is None or not (baseline.categories or baseline.spread):
        return finding.blankable
    if isinstance(value, str):
        return (finding.confidence or 0) >= _SURE or sense_of(value) not in (None, "phrase", "vague")
    if not isinstance(value, int | float):
        return finding.blankable
    seen = np.array(baseline.spread or alike(baseline.categories, "number"), dtype=np.float64)
    unseen = not seen.min(initial=np.inf) <= value <= seen.max(initial=-np.inf)
    sure = WARN if value < 0 <= seen.min(initial=0) else _SURE
    return unseen and ((finding.confidence or 0) >= sure or shape_of(value) == Shape.LONG)


def _has_grown(column: BatchColumn, finding: Finding, count: int, rate: float) -> bool:
    """Whether values that the planned table held at some `rate`, or may have, are now far commoner."""
    baseline, rest = column.baseline, column.rest
    usual = max(rate, found_rate(finding.kind, [column]))
    if finding.kind in ("extreme", "unit-slip"):  # inside the limits, distance alone is no news
        return finding.cause == "error" and column.jumped(count, usual)
    if baseline.role == "date":  # a batch is of a few days, so a date is common only beside the batch's others
        others = rest.take(~Part.of(rest, finding.cells).entries)
        if len(others) < 30 if finding.kind == "coarse-date" else count <= 5 * max(others.counts, default=count):
            return False
    piled = sum(map(column.rate_of, alike(finding.values[:3], rest.type)))
    return column.jumped(count, min(max(usual, piled), 1), slack=0 if finding.kind == "placeholder" else 0.01)


def _bounds(column: BatchColumn) -> list[Cells]:
    """The cells past the baseline's limits. Dates move on, so only those that are decades out are."""
    ends: Sequence[Value] = column.baseline.limits
    tally, spread = column.tally, column.baseline.spread
    if spread and tally.type in ("date", "datetime"):
        least, most = float(tally.encode(spread[0])), float(tally.encode(spread[-1]))
        span, decade = most - least, 3652 * (1 if tally.type == "date" else DAY)
        ends = tally.decode(least - max(span / 2, decade)), tally.decode(most + max(2 * span, 3 * decade))
        # Nothing is past an end of the calendar, though a time zone may carry a moment over it.
        bounds = Cells(column.name, below=ends[0]), Cells(column.name, above=ends[1])
        return [bound for bound, end, seen in zip(bounds, ends, (spread[0], spread[-1]), strict=True) if end != seen]
    if spread and not ends and tally.encode(spread[0]) >= 0:  # labels have no limits, but nor do they turn negative
        return [Cells(column.name, below=0)]
    return [Cells(column.name, below=ends[0]), Cells(column.name, above=ends[1])] if ends else []


def past_limit(
    column: BatchColumn, own: Tally, bound: Cells, spread: Sequence[Value], place: str = ""
) -> Iterator[Finding]:
    """The values beyond one limit, in the whole column or in one `place`."""
    if not len(far := own.take(Part.of(own, [bound]).entries)):
        return
    side, limit = ("below", bound.below) if bound.above is None else ("above", bound.above)
    values = [far.decode(value) for value in far.values[far.exact][:: 1 if bound.above is None else -1]]
    few = len(values) <= LISTED and far.exact.all()
    seen = f"; the plan saw only {spell(spread[0])} to {spell(spread[-1])}" if spread else ""
    yield column.finding(
        "extreme", "warning", "unclear", values, far.n,
        cells=(Cells(column.name, tuple(values), where=bound.where) if few else bound,),
        message=f"{column.holding(values, far.n)}, {side} the limit of {spell(limit)}{place}{seen}",
        advice=f"check it against the source; {ACCEPT}", evidence={"limit": limit},
    )  # fmt: skip


def _categories(column: BatchColumn, rest: Tally) -> Iterator[Finding]:
    """New categories are notes, unless they are many, respell an old one, or lie far off a numbered scale."""
    known = alike(column.baseline.categories, rest.type)
    new = rest.take(~Part.of(rest, [Cells(column.name, known)]).entries) if known else None
    if new is None or not new.n:
        return
    values = new.commonest()
    folded = {_folded(value): value for value in known if isinstance(value, str)}
    twins = [value for value in values if isinstance(value, str) and _folded(value) in folded]
    scale = np.array(known if rest.type == "number" else [0], dtype=np.float64)
    far = np.ptp(scale) and (np.abs(new.x - scale.mean()).max() > 6 * np.ptp(scale) or new.x[0] < 0 <= scale.min())
    settled = column.seen >= 20 * len(known) and column.baseline.role != "constant" and not is_calendar(column.name)
    respelled = bool(twins) and len(folded) == len(known)
    tail = f"the plan knows {spell_all(known, most=5)}"
    if respelled:
        tail = f"the plan knows {spell(twins[0])} as {spell(folded[_folded(twins[0])])}"
    warn = respelled or (settled and (far or column.jumped(new.n, 0.1)))
    unlisted = Cells(column.name, where=(Condition(column.name, (*known, None), negate=True),))
    yield column.finding(
        "out-of-range", "warning" if warn else "note", "unclear", values, new.n,
        cells=(unlisted if rest.unlisted or not values else Cells(column.name, tuple(values)),),
        message=f"{column.holding(values, new.n)} and new to the column; {tail}", advice=ACCEPT,
    )  # fmt: skip


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
