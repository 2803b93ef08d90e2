"""Words that stand in for a value: "?" among numbers, "unknown" among categories."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from amiss.checks.advice import FIX_THE_SOURCE, treat_as_missing
from amiss.checks.others import Others
from amiss.checks.subject import Subject
from amiss.wording import listed, spell

# What programs write for a blank. Most readers already know these, so they are only noted.
_NULLS = frozenset({"NA", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"})
_WITHHELD = frozenset({"suppressed", "confidential", "withheld", "redacted", "blank", "empty", "error"})
_LIMIT = re.compile(r"(?i)[<>≤≥]=?\s*\S.*|[\d.,]+\s*\+|t|tr|trace|nd|n\.d\.|bdl|bql|lod|loq|(under|over|less than) .*")
_UNKNOWN = (
    r"unk|unkn|unknown|unkown|unknwn|not known|missing|n/a|n\.a\.?|#n/a|xna|tbd|tba|invalid|dummy|placeholder"
    r"|no ?data|no info(rmation)?|no answer|no response|refused|don'?t know|do not know"
    r"|un(defined|determined|specified|reported|available|recorded)"
    r"|not (applicable|available|specified|stated|recorded|reported|given|provided|determined|ascertained|collected)"
    r"|not set|inconnue?|unbekannt|desconocid[oa]|onbekend|sconosciuto"
)
_STAND_IN = rf"(?i)^[\s(\[<_*-]*({_UNKNOWN})([\s/,]+(or )?({_UNKNOWN}))?[\s)\]>_*.-]*$"
_MARKS = r"^\s*(\?+|-+|\.+|\*+|_+|[–—]|#[A-Z/0]+[!?]|[xX]{3,}|-9+|9{3,}|0{4,}|0000-00-00.*|-1|0)\s*$"  # noqa: RUF001
_PHRASE = r"(?i)^(unknown|unspecified) [a-z ]+$|^[a-z ]+ (unknown|unkn|not (known|reported|recorded|stated))$"


def find(subject: Subject, others: Others) -> None:
    if subject.tally.type == "text":
        _among_text(subject)
    elif subject.tally.words:
        _among_numbers(subject, others)


def _among_numbers(subject: Subject, others: Others) -> None:
    words = dict(sorted(subject.tally.words.items(), key=lambda pair: (-pair[1], pair[0])))
    kind = "numbers" if subject.tally.type == "number" else "dates" if subject.tally.type != "time" else "times"

    def take(test: Callable[[str], object]) -> dict[str, int]:
        return {word: words.pop(word) for word in list(words) if test(word)}

    def opening(found: Mapping[str, int]) -> str:
        return f"{listed([spell(word) for word in found], most=3)} {subject.fills(sum(found.values()), len(found))}"

    _note_nulls(subject, take(lambda word: word in _NULLS or word == "None"))
    # Beside a handful of numbers, "<1", "2-10" and "other" are further answers to a multiple-choice question.
    banded = kind == "numbers" and subject.tally.distinct < 12
    if banded and (answers := take(lambda word: len(word) > 1 and re.search(r"\w", word) and not _is_mark(word))):
        subject.report(
            "placeholder", "note", "genuine", list(answers), count=sum(answers.values()),
            message=f"{opening(answers)}, beside a few numbers; they look like answers on a scale",
            advice="treat the column as categories, since reading it as numbers loses these rows",
        )  # fmt: skip
    free_text = sum(count == 1 for count in words.values()) > 10
    if limits := take(lambda word: kind == "numbers" and _LIMIT.fullmatch(word) and (words[word] > 1 or not free_text)):
        subject.report(
            "cap", "warning", "genuine", list(limits), count=sum(limits.values()),
            message=f"{opening(limits)}; the true amounts lie beyond a limit of detection or reporting",
            advice="keep these rows as censored values; blanking them biases every summary",
        )  # fmt: skip
    if dashes := take(lambda word: word == "-" and _zero_partner(subject, others)):
        subject.report(
            "placeholder", "note", "genuine", list(dashes), count=sum(dashes.values()),
            message=f"{opening(dashes)}, and seems to be an accountant's zero: another column is 0 in those rows",
            advice='replace "-" with 0',
        )  # fmt: skip
    if marks := take(lambda word: _is_mark(word) or not (re.search(r"\d", word) or (free_text and words[word] == 1))):
        subject.report(
            "placeholder", "warning", "error", list(marks), count=sum(marks.values()),
            blankable=all(len(word) <= 4 or _is_mark(word) or word.lower() in _WITHHELD for word in marks),
            message=f"{opening(marks)}, in a column of {kind}",
            advice=treat_as_missing("it" if len(marks) == 1 else "them"),
        )  # fmt: skip
    if words and subject.role not in ("identifier", "category"):
        subject.report(
            "placeholder", "warning" if len(words) <= 3 else "note", "error", list(words), count=sum(words.values()),
            message=f"{opening(words)}, and cannot be read as {kind}",
            advice=f"retype each as the rest of the column is written, {FIX_THE_SOURCE}",
        )  # fmt: skip


def _is_mark(word: str) -> bool:
    return bool(
        re.match(_STAND_IN, word) or re.match(_MARKS, word) or re.search(r"9999|^0+([-/.]0+)+$|^[(\[]\w+[)\]]$", word)
    )


def _zero_partner(subject: Subject, others: Others) -> bool:
    """Whether the column never holds 0, while another is 0 in just the rows where this one has a dash."""
    if subject.tally.type != "number" or 0 in subject.tally.x:
        return False
    rows = others.holding(subject, ["-"])
    for other in others.near(subject):
        if other.is_quantity and 0 in other.body.x[:1]:
            zero = others.numbers(other) == 0
            if (zero & rows).sum() > 0.95 * (zero | rows).sum():
                return True
    return False


def _among_text(subject: Subject) -> None:
    tally = subject.rest
    if not len(tally):
        return
    texts = pl.Series(tally.values.tolist(), dtype=pl.String)
    possible = texts.str.contains(f"{_STAND_IN}|{_MARKS}|{_PHRASE}") | texts.is_in(_NULLS)
    if len(texts) == 3 and set(texts) - {"U"} in ({"M", "F"}, {"Y", "N"}):
        possible = texts == "U"
    entries, nulls = [], {}
    for entry in possible.arg_true().to_list():
        text, count = tally.values[entry], int(tally.counts[entry])
        if text in _NULLS:
            if text != "NA" or not _like_the_rest(texts, r"^[A-Z]{2}$"):
                nulls[text] = count
        elif text == "U" or _stands_in(text, count, texts):
            entries.append(entry)
    _note_nulls(subject, nulls)
    if entries:
        entries.sort(key=lambda entry: -tally.counts[entry])
        values, count = [subject.value(entry) for entry in entries], int(tally.counts[entries].sum())
        spelled = listed([spell(value) for value in values], most=3)
        partial = any(re.match(_PHRASE, str(value)) and not re.match(_STAND_IN, str(value)) for value in values)
        subject.report(
            "placeholder", "warning", "error", values, count=count, blankable=not partial,
            message=f"{spelled} {subject.fills(count, len(values))}, and would be counted as a real value",
            advice=f"treat {spelled} as missing, or keep it as a level that means just that",
        )  # fmt: skip
        subject.set_aside(entries, placeholder=True)


def _stands_in(text: str, count: int, texts: pl.Series) -> bool:
    if re.match(_STAND_IN, text):
        could_be_a_name = text.lower() in ("unk", "tba", "tbd", "dummy", "missing", "invalid", "placeholder")
        return count > 2 or not could_be_a_name or len(texts) < 30
    if not re.match(_MARKS, text):
        return count >= 10 and len(texts) > 2  # a phrase such as "Unknown make", unless it is a rare proper name
    if text.strip()[-1].isdigit():
        among_names = len(texts) > 2 and int(texts.str.contains(r"^\W*\d").sum()) <= 1 + len(texts) // 20
        if text.strip() in ("0", "-1", "999"):  # so short a number counts only among names
            return count >= 3 and among_names and (text.strip() != "0" or len(texts) >= 10)
        return count >= 3 or text.strip()[0] == "-"
    return len(texts) > 1 and ("?" in text or not texts.str.contains(r"^\s*[+=<>]+\s*$").any())


def _like_the_rest(texts: pl.Series, pattern: str) -> bool:
    return int(texts.str.contains(pattern).sum()) > max(np.ceil(len(texts) / 2), 1)


def _note_nulls(subject: Subject, nulls: Mapping[str, int]) -> None:
    if nulls:
        spelled, count = listed([spell(word) for word in nulls]), sum(nulls.values())
        subject.report(
            "placeholder", "note", "genuine", list(nulls), count=count, blankable=True,
            message=f"{spelled} {subject.fills(count, len(nulls))}: a program's way to write a blank",
            advice=f"read {spelled} as missing",
        )  # fmt: skip
