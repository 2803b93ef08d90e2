"""Codes that an SPSS, Stata or SAS file declares missing, or labels as no answer."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from amiss.cells import Cells
from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.checks.subject import Subject
from amiss.codebook import Codebook
from amiss.findings import LISTED, Finding
from amiss.knowledge.missing_words import sense_of
from amiss.parts import entries_of
from amiss.tally import Tally, Value
from amiss.wording import counted, listed, spell

_NO_ANSWER = ("unknown", "declined", "inapplicable")
# "NA" may be North America, so a label like these counts only on a code that stands apart.
_PERHAPS_NO_ANSWER = ("null", "abbreviation")
_REFUSAL = re.compile("refus|declin|recus|rechaz|rifiut|weiger|withh", re.IGNORECASE)
_APPROVAL = re.compile("granted|approved|accept[eé]|issued|allowed|consented|completed|genehmigt", re.IGNORECASE)
_HIGH_CODE = re.compile(r"9*[5-9]|([5-8])\1+")


def propose(context: Context) -> Iterator[Candidate]:
    """For each column, a warning on what may be blanked, and another on what might be an answer after all."""
    for name, book in context.summary.codebooks.items():
        if name in context.subjects:
            yield from (Candidate(finding=finding) for finding in _findings(context.subjects[name], book))


def _findings(subject: Subject, book: Codebook) -> Iterator[Finding]:
    declared, labelled, doubtful = _sorted_codes(_counts(subject.tally, book), book)
    unless = ", unless the codebook means a real answer or outcome"
    for codes, reason, caveat in (
        (declared, "declares {} missing", ", as the file's maker did"),
        (labelled, "labels {} as no answer", ""),
        (doubtful, "lists {} among the answers", unless),
    ):
        if codes:
            yield _finding(subject, book, codes, reason, caveat, blankable=codes is not doubtful)


def _sorted_codes(counts: Mapping[Value, int], book: Codebook) -> tuple[Mapping[Value, int], ...]:
    """The codes that are declared missing, those labelled as no answer, and those that may be answers after all."""
    declared = {code: count for code, count in counts.items() if _is_declared(code, book)}
    senses = {code: sense_of(label) for code, label in book.value_labels.items()}
    silent = {code for code, sense in senses.items() if sense in _NO_ANSWER + _PERHAPS_NO_ANSWER}
    answers = [code for code in senses if code not in silent and not _is_declared(code, book)]
    # "Refused" may be an outcome beside its opposite, or if the codebook has no other way to say "no answer".
    alone = len(silent) == 1 and not (book.missing or book.missing_ranges)
    outcomes = any(alone or _APPROVAL.search(book.value_labels[code]) for code in answers)
    labelled, doubtful = {}, {}
    for code in (code for code in counts if code in silent and code not in declared):
        if _stands_apart(code, answers) and not (outcomes and _REFUSAL.search(book.value_labels[code])):
            labelled[code] = counts[code]
        elif senses[code] in _NO_ANSWER:
            doubtful[code] = counts[code]
    return declared, labelled, doubtful


def _finding(
    subject: Subject, book: Codebook, codes: Mapping[Value, int], reason: str, caveat: str, *, blankable: bool
) -> Finding:
    values, rows, tally = sorted(codes, key=lambda code: -codes[code]), sum(codes.values()), subject.tally
    names = [spell(code) + (f" ({spell(label)})" if (label := book.value_labels.get(code)) else "") for code in values]
    verb, them = ("is", "it") if len(values) == 1 else ("are", "them")
    return subject.finding(
        "placeholder", "error" if blankable else "unclear", values, level="warning", count=rows, blankable=blankable,
        message=f"{listed(names, most=3)} {verb} in {rows:,} of {counted(tally.rows, 'row')}; "
        f"the file {reason.format(them)}",
        advice=f"treat {them} as missing{caveat}", cells=_cells(subject.name, values, tally, book),
        evidence={"labels": {str(code): book.value_labels[code] for code in values if code in book.value_labels}},
    )  # fmt: skip


def _counts(tally: Tally, book: Codebook) -> dict[Value, int]:
    """How often each value occurs of which the codebook says anything."""
    codes = {*book.value_labels, *book.missing}
    ranges = [Cells("", between=ends) for ends in book.missing_ranges if tally.type == "number"]
    known = entries_of(tally, [Cells("", tuple(codes)), *ranges])
    counts = dict(zip(map(tally.decode, tally.values[known]), tally.counts[known].tolist(), strict=True))
    return counts | {word: count for word, count in tally.words.items() if word in codes}


def _is_declared(code: Value, book: Codebook) -> bool:
    in_range = isinstance(code, int | float) and any(low <= code <= high for low, high in book.missing_ranges)
    return in_range or code in book.missing


def _stands_apart(code: Value, answers: list[Value]) -> bool:
    """Whether it is numbered as no answer is: below 0 or as 8, 97 or 9999 are, and away from the labelled answers."""
    numbers = [answer for answer in answers if isinstance(answer, int | float)]
    if not numbers or not isinstance(code, int | float):
        return not answers
    return code < 0 <= min(numbers) or (code > max(numbers) + 1 and bool(_HIGH_CODE.fullmatch(spell(code))))


def _cells(name: str, values: list[Value], tally: Tally, book: Codebook) -> tuple[Cells, ...]:
    """The cells by value, but for a declared range of too many values to list, or of which some are in bins."""
    cells = []
    for low, high in book.missing_ranges:
        within = {code for code in values if isinstance(code, int | float) and low <= code <= high}
        if len(within) > LISTED or (within and not tally.exact.all()):
            cells.append(Cells(name, between=(max(low, float(tally.x[0])), min(high, float(tally.x[-1])))))
            values = [code for code in values if code not in within]
    return (*cells, Cells(name, tuple(values))) if values else tuple(cells)
