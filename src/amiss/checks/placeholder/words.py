"""Words that stand in for a value: "?" among numbers, "unknown" among categories. Each is judged by its company."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from amiss.checks import phrases
from amiss.checks.candidate import Candidate, Topic
from amiss.checks.context import Context
from amiss.checks.roles import is_whole
from amiss.checks.subject import Subject
from amiss.immutable import immutable
from amiss.knowledge.missing_words import is_outcome, sense_of, senses
from amiss.tally import Ints, Tally
from amiss.wording import HOLDS, listed, spell_all

TOPIC = Topic.of(
    "word",
    words="+mark +question_mark +unknown +declined +inapplicable +telling +set_apart +vague +phrase +code +sheet_date",
    company="+among_amounts +among_readings +mark_for_number "
    "+other_sort +third_answer +stray_letter +among_words "
    "-alike -opposite -banded -among_ranges -wordy -many_levels",
    pile="+rows +stands_out -once",
    siblings="+fellows",
)
_PLAIN = ("mark", "unknown", "declined", "inapplicable")  # those of one sense share a finding
_SHEET_DATE = re.compile(r"(?i)\d\d?-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_ANSWERS = [set(pair.split("/")) for pair in "y/n m/f t/f yes/no male/female true/false s/n j/n o/n h/f m/w".split()]
# Short forms that are hardly ever a code for anything else.
_TELLING = frozenset("unk ukn nk dk dkna unspec undet miss tba tbc tbd xna xx xxx".split())
# As a form sets its own entries apart from the real ones: (blank), <none>, ** Not geocoded **, zz Other.
_SET_APART = re.compile(r"(?=.{0,200}$)(?:[(<\[{].*[a-zA-Z]{2}.*[)>\]}]|[-*_#~]{2}.*[a-zA-Z]{2}.*|(?i:zz+)\W.*)")
_AS_TEXT = "treat the column as text, since reading it as numbers loses these rows"
_COMPANY = 200  # levels enough to show what the others look like
_MOST_DOUBTFUL = 5


@immutable(eq=False)
class _Words:
    """Words of one sense with their counts, and the column's other levels, commonest first."""

    subject: Subject
    sense: str | None
    counts: Mapping[str, int]
    company: Sequence[str] = ()

    @property
    def first(self) -> str:
        return next(iter(self.counts)).strip()

    @property
    def rows(self) -> int:
        return sum(self.counts.values())

    @property
    def opening(self) -> str:
        return phrases.filling(list(self.counts), self.rows, self.subject.tally.rows)

    @property
    def third_answer(self) -> bool:
        return {level.strip().lower() for level in self.company} in _ANSWERS

    @property
    def alike(self) -> float:
        """The share of the other levels that are written as this one is: codes among codes, stars among stars."""
        if self.third_answer or not self.company:
            return 0
        if re.fullmatch(r"\W+", self.first):
            return float(_share(self.company, r"\W+") ** 0.5)
        if len(self.first) > (3 if self.sense == "unknown" else 4) and self.sense != "code":
            return 0
        slack = 2 if self.first.isupper() else 0
        return float(
            np.mean(
                [_form(one) == _form(self.first) and abs(len(one) - len(self.first)) <= slack for one in self.company]
            )
        )


def _share(levels: Sequence[str], pattern: str | re.Pattern[str]) -> float:
    """A level's start shows its sort, and a pattern could backtrack for hours over all of a long one."""
    return sum(bool(re.fullmatch(pattern, level[:200])) for level in levels) / max(len(levels), 1)


def _form(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", text.strip())))


def propose(context: Context) -> Iterator[Candidate]:
    every = [words for subject in context.subjects.values() for words in _words_of(subject)]
    users = defaultdict[str, set[str]](set)
    for words in every:
        if words.alike < 0.5 or len(words.company) < 5:
            users[words.first.casefold()].add(words.subject.name)
    for words in every:
        if words.sense == "null":
            yield from _null(words)
        elif words.sense == "unreadable":
            yield _note(
                words,
                f"{words.opening}, and cannot be read as {HOLDS[words.subject.tally.type]}",
                "retype each as the rest of the column is written, or treat the column as text",
            )
        elif words.first == "-" and _is_accountants_zero(context, words.subject):
            yield _note(
                words,
                f"{words.opening}, and seems to be an accountant's zero: another column is 0 in those rows",
                'replace "-" with 0',
            )
        else:
            yield _candidate(words, sorted(users[words.first.casefold()] - {words.subject.name}))


def _words_of(subject: Subject) -> Iterator[_Words]:
    tally, company = subject.rest, list[str]()
    if tally.type == "text":
        order = np.argsort(-tally.counts, kind="stable")
        found: dict[int, str | None] = dict(senses(tally.values.tolist()))
        found = {entry: sense for entry, sense in found.items() if sense not in ("none", "limit")}
        levels = {entry: tally.values[entry] for entry in order[:_COMPANY].tolist() if entry not in found}
        found |= _odd_levels(levels, tally.counts)
        company = [level for entry, level in levels.items() if entry not in found]
        words = [(tally.values[entry], int(tally.counts[entry]), sense) for entry, sense in found.items()]
    else:
        words = [(word, count, _sense_among_numbers(word, len(tally.words))) for word, count in tally.words.items()]
    groups: dict[tuple[str | None, str], dict[str, int]] = defaultdict(dict)
    for word, count, sense in sorted(words, key=lambda one: (-one[1], one[0])):
        together = sense in (*_PLAIN, "null", "unreadable", "sheet_date") or tally.type != "text"
        if sense != "limit" and (together or len(groups) < _MOST_DOUBTFUL):
            groups[sense, "" if together else word][word] = count
    if sum(sense == "phrase" for sense, _ in groups) >= 3:  # "sepsis, unspecified" is how such a list names things
        groups = {key: counts for key, counts in groups.items() if key[0] != "phrase"}
    return (_Words(subject, sense, counts, company) for (sense, _), counts in groups.items())


def _sense_among_numbers(word: str, words: int) -> str | None:
    if sense := sense_of(word):
        return "null" if word == "None" else sense
    return "unreadable" if re.search(r"\d", word) or words > 10 else None


def _odd_levels(levels: Mapping[int, str], counts: Ints) -> dict[int, str | None]:
    """Levels that no list knows, and that are of another sort than their fellows."""
    dated = [entry for entry, level in levels.items() if _SHEET_DATE.fullmatch(level)]
    if dated and len(dated) < len(levels) <= 30:
        return dict.fromkeys(dated, "sheet_date")
    if len(levels) == 3 and {level.strip().lower() for level in list(levels.values())[:2]} in _ANSWERS:
        # A word in full, such as Maybe or Other, is an answer in its own right.
        return {entry: None for entry in list(levels)[2:] if len(levels[entry].strip()) <= 2}
    if 1 == len(apart := [entry for entry, level in levels.items() if _SET_APART.fullmatch(level)]) < len(levels) - 2:
        bare = levels[apart[0]].strip("()<>[]{}-*_#~ ").casefold()
        return {} if bare in map(str.casefold, levels.values()) else dict.fromkeys(apart)  # a real level, stressed
    wordy = [entry for entry, level in levels.items() if not re.search(r"\d", level)]
    alone = len(wordy) == 1 and len(levels) >= 12
    if alone and sense_of(levels[wordy[0]].partition(" ")[0]) in ("null", "mark"):  # a unit with no amount before it
        return dict.fromkeys(wordy, "phrase")
    return dict.fromkeys(wordy) if alone and counts[wordy[0]] > 2 * np.median(counts) else {}


def _candidate(words: _Words, fellows: Sequence[str]) -> Candidate:
    subject, company, values = words.subject, words.company, list(words.counts)
    tally, among_text = subject.rest, subject.tally.type == "text"
    with_digits = _share(company, r".*\d.*") if company else 0.5
    usual = float(np.quantile(tally.counts, 0.9)) if among_text and tally.distinct >= 30 else math.inf
    clues: dict[str, float] = {
        "among_numbers": not among_text,
        "among_amounts": not among_text and math.log(max(tally.distinct / 30, 1)),
        "among_readings": tally.type == "number" and tally.distinct >= 12 and not _are_numbered(tally),
        "mark_for_number": not among_text and words.sense in ("mark", "abbreviation") and words.first != "X",
        "telling": _is_telling(words),
        "set_apart": among_text and bool(_SET_APART.fullmatch(words.first)) and _share(company, _SET_APART) < 0.1,
        "among_words": words.sense in ("mark", "abbreviation", "code")
        and _share(company, r"\D{4}.*") > 0.7 > 7 * words.alike,
        "among_ranges": words.first == "0" and (with_digits > 0.5 or _share(company, r".{1,2}") > 0.5),
        "question_mark": "?" in words.first,
        "other_sort": among_text
        and words.sense is not None
        and (1 - with_digits if re.search(r"\d", words.first) else with_digits) > 0.9,
        "third_answer": words.third_answer and words.sense is not None,
        "stray_letter": words.third_answer and words.sense is None and max(-math.log(20 * words.rows / tally.n), 0),
        "alike": words.alike * min(len(company) / 4, 1),
        "opposite": among_text and _has_opposite(words),
        "banded": not among_text and 2 < tally.distinct < 12 and words.sense not in _PLAIN,
        "wordy": math.log(len({value.casefold() for value in values})) if words.sense is None else 0,
        "many_levels": among_text and math.log(max(tally.distinct / 10, 1)),
        "rows": math.log(words.rows),
        "stands_out": math.log(max(words.rows / usual, 1)),
        "once": words.rows <= 2 and among_text and tally.distinct >= 30,
        "fellows": math.log1p(len(fellows)),
    } | {sense: 1 for sense in TOPIC.clues if sense == words.sense}
    where = "and would be counted as a real value" if among_text else f"in a column of {HOLDS[subject.tally.type]}"
    advice = phrases.treat_as_missing(spell_all(values, most=3))
    headline = None
    if words.sense == "sheet_date":
        headline = "Some values have been turned into dates"
        where, advice = "as if a spreadsheet had turned a range such as 2-3 into a date", "restore them from the source"
    finding = subject.finding(
        "placeholder",
        "error",
        values,
        count=words.rows,
        message=f"{words.opening}, {where}",
        advice=advice,
        headline=headline,
    )
    reasons = {
        "fellows": f"it is also in {listed(fellows, most=2)}",
        "other_sort": f"the other levels are of another sort, such as {spell_all(company[:2])}",
        "third_answer": f"the other answers are {spell_all(company)}",
        "alike": f"it is written like {spell_all(company[:2])}",
    }
    return Candidate(
        finding=finding, topic=TOPIC, evidence=clues, reasons=reasons,
        question=phrases.is_it_real(values, subject.name), honest_reading=_could_be_real(words, clues),
        otherwise=None if among_text else replace(finding, cause="genuine", advice=_AS_TEXT),
    )  # fmt: skip


def _is_telling(words: _Words) -> bool:
    """Whether a short form is one that means nothing else, or has dots or a slash where its fellows have none."""
    dotted = words.sense == "abbreviation" and _share(words.company, r".*[./].*") < 0.1
    return words.first.casefold() in _TELLING or (dotted and bool(re.search(r"[./]", words.first)))


def _are_numbered(tally: Tally) -> bool:
    """Whether the numbers count up from the start, as floors, places and grades do. A word may be one more of them."""
    return bool(is_whole(tally) and -3 <= tally.x[0] <= 1 and tally.x[-1] < 2 * tally.distinct)


def _has_opposite(words: _Words) -> bool:
    """Whether the word is one side of a distinction: valid and invalid, given and not given, granted and refused."""
    stem = re.sub(r"^(not?[ _-]+|un|in|non-?)", "", words.first.lower())
    answers = {level.strip().lower() for level in words.company}
    return (
        stem in answers
        or is_outcome(words.first, words.company)
        or (len(answers) == 1 and words.sense not in ("mark", "sheet_date"))
    )


def _could_be_real(words: _Words, clues: Mapping[str, float]) -> bool:
    """Any ordinary word or short code can be a real level, a name or an outcome."""
    if clues["among_numbers"]:
        # Beside a short run of numbers, X may be one more of them. Among amounts it is a footnote mark.
        return words.sense not in (*_PLAIN, "code") and not (
            words.sense == "abbreviation" and clues["among_amounts"] > 1
        )
    if clues["alike"] > 0 or clues["opposite"] or (clues["many_levels"] > 1 and words.rows < 5):
        return True
    if words.first.casefold() == "missing" and not (clues["fellows"] or clues["other_sort"] or clues["third_answer"]):
        return True  # as a person or a parcel can be
    if words.sense == "abbreviation":  # one letter could be anything, but "nk" beside yes and no throughout cannot
        return not (clues["third_answer"] and len(words.first) > 1 and clues["fellows"] > 1)
    if words.sense == "code":
        return not (words.first.startswith("-") or (clues["other_sort"] and "99" in words.first))
    return words.sense not in ("mark", "unknown") or (words.first == "-" and len(words.company) < 12)


def _null(words: _Words) -> Iterator[Candidate]:
    """Most readers already take these for blanks, so they are only noted. Beside EMEA and APAC, NA is a region."""
    surname = list(words.counts) == ["Null"] and len(words.company) >= 12 and words.company[0].istitle()
    if surname or is_outcome(words.first, words.company):
        return
    if not (words.first.isalpha() and len(words.first) <= 3 and words.alike > 0.3):
        message = f"{words.opening}: a program's way to write a blank"
        yield _note(words, message, f"read {spell_all(list(words.counts))} as missing", blankable=True)


def _note(words: _Words, message: str, advice: str, *, blankable: bool = False) -> Candidate:
    return Candidate(
        finding=words.subject.finding(
            "placeholder", "genuine", list(words.counts), count=words.rows, message=message, advice=advice,
            blankable=blankable,
        )
    )  # fmt: skip


def _is_accountants_zero(context: Context, subject: Subject) -> bool:
    """Whether the column never holds 0, while another is 0 in just the rows where this one has a dash."""
    if subject.tally.type != "number" or 0 in subject.tally.x:
        return False
    rows, near = context.rows.holding(subject.name, ["-"]), context.rows.neighbourhoods[subject.name]
    zeros = (
        context.rows.numbers(one.name) == 0 for one in context.quantities if one.name in near and 0 in one.body.x[:1]
    )
    return any((zero & rows).sum() > 0.95 * (zero | rows).sum() for zero in zeros)
