"""All that the program asks of one kind of finding."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Literal, TypeAlias

from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.findings import FEWEST_VALUES
from amiss.immutable import immutable
from amiss.row_rules import Rule

# The order in which kinds are asked. Stand-ins for missing come out first, or they would mask everything else.
Stage: TypeAlias = Literal["missing", "zeros", "limits", "order", "units", "shape", "rows"]


@immutable
class Scope:
    """The columns that a kind looked at, and what the report should say of how it looked or why it did not.

    `rules` are those that it learned and that no row breaks.
    """

    columns: Sequence[str]
    notes: Sequence[str] = ()
    rules: Sequence[Rule] = ()


@immutable
class Study:
    """The outcome of a search that settles both a kind's candidates and its scope."""

    candidates: Sequence[Candidate] = ()
    scope: Scope = field(default_factory=lambda: Scope(()))


def over_all(context: Context) -> Scope:
    return Scope([name for name, subject in context.subjects.items() if subject.tally.rows > subject.tally.missing])


def over_amounts(context: Context) -> Scope:
    return Scope([subject.name for subject in context.quantities if subject.rest.n >= FEWEST_VALUES])


def over_amounts_and_dates(context: Context) -> Scope:
    judged = (one for one in context.subjects.values() if one.is_quantity or one.role == "date")
    return Scope([subject.name for subject in judged if subject.rest.n >= FEWEST_VALUES])


@immutable(kw_only=True, eq=False)
class Kind:
    """One kind of finding.

    Attributes
    ----------
    finds
        What it looks for, in a few words.
    propose
        For each stage in which it runs, a pure function that proposes candidates, generously.
    scope
        Where it looks.
    headline
        A few words for the top of a card. It may name `{what}` ("0", "5 and 7" or "12 values"), the `{s}` or `{does}`
        of a verb that agrees with that, `{rows}` ("12 rows") and the `{related}` columns. Without it, the message's
        first clause stands there.
    terms
        The keys of a finding's `evidence` that add to its message, each in plain words. A card shows only these.
    picture
        How the views draw it.
    action
        What a proposed plan does with a warning that may not be blanked.
    blanks
        Whether a proposed plan blanks those that may be.
    hides
        Whether later stages are spared the cells of its warnings.
    replaces
        The kinds whose findings go if one of its own warnings covers their cells.
    of_populations
        Whether it describes a whole population, which a finding about a few of its values does not replace.
    quick_to_answer
        Whether the table's owner can settle its questions without looking up any row.
    urgency
        Orders findings of like size and confidence.
    """

    name: str
    finds: str
    propose: Mapping[Stage, Callable[[Context], Iterable[Candidate]]]
    scope: Callable[[Context], Scope]
    headline: str = ""
    terms: Mapping[str, str] = field(default_factory=dict)
    picture: Literal["histogram", "stems", "days", "scatter", "line", "none"] = "histogram"
    action: Literal["keep", "flag"] = "keep"
    blanks: bool = False
    hides: bool = False
    replaces: frozenset[str] = frozenset()
    of_populations: bool = False
    quick_to_answer: bool = False
    urgency: float = 0
