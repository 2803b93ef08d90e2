"""All that the program asks of one kind of finding."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from amiss.checks.candidate import Candidate
from amiss.checks.context import Context
from amiss.row_rules import Rule

# The order in which kinds are asked. Stand-ins for missing come out first, or they would mask everything else.
Stage: TypeAlias = Literal["missing", "limits", "order", "shape", "rows"]


@dataclass(frozen=True)
class Scope:
    """The columns that a kind looked at, and what the report should say of how it looked or why it did not.

    `rules` are those that it learned and that no row breaks.
    """

    columns: Sequence[str]
    notes: Sequence[str] = ()
    rules: Sequence[Rule] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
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
    picture
        How the views draw it.
    action
        What a proposed plan does with a warning that may not be blanked.
    hides
        Whether later stages are spared the cells of its warnings.
    replaces
        The kinds of earlier stages whose findings go if one of its own warnings covers their cells.
    urgency
        Orders findings of like size and confidence.
    """

    name: str
    finds: str
    propose: Mapping[Stage, Callable[[Context], Iterable[Candidate]]]
    scope: Callable[[Context], Scope]
    headline: str = ""
    picture: Literal["histogram", "stems", "days", "scatter", "line", "none"] = "histogram"
    action: Literal["keep", "flag"] = "keep"
    hides: bool = False
    replaces: frozenset[str] = frozenset()
    urgency: float = 0
