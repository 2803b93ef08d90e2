"""Rules across columns, whether written in a plan or learned from a table, and the cells that break them."""

from __future__ import annotations

from amiss.cells import Cells, Condition, Key
from amiss.formulas import Formula, Operation
from amiss.immutable import immutable
from amiss.tally import Value
from amiss.wording import listed, spell, spell_all


@immutable
class Pairing:
    """Rows with one of these levels in the column `by` hold its partner."""

    by: str
    pairs: tuple[tuple[Value, Value], ...]


@immutable
class Presence:
    """The column `present` has a value exactly when the rule's own column holds one of `when`."""

    present: str
    when: tuple[Value | None, ...]


@immutable
class Rule:
    """What holds in every row that meets `where`. A row that breaks it is blamed on its cell in `column`."""

    column: str
    claim: Formula | Key | Pairing | Presence
    where: tuple[Condition, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The blamed column, then the others that it reads."""
        return tuple(dict.fromkeys(name for case in self.cells for name in case.columns))

    @property
    def cells(self) -> tuple[Cells, ...]:
        """The cells that break it."""
        cases: list[tuple[Condition, ...]]
        match self.claim:
            case Pairing(by, pairs):
                levels: dict[Value, list[Value]] = {}
                for level, partner in pairs:
                    levels.setdefault(partner, []).append(level)
                cases = [(Condition(by, tuple(own)), Condition(self.column, (to,), True)) for to, own in levels.items()]
            case Presence(present, when):
                cases = [(Condition(self.column, when, off), Condition(present, (None,), off)) for off in (False, True)]
            case claim:
                cases = [(Condition(claim.text, breaks=claim),)]
        return tuple(Cells(self.column, where=(*case, *self.where)) for case in cases)

    @property
    def text(self) -> str:
        """The rule in a few words.

        >>> Rule("end", Presence("reason", ("closed",))).text
        'reason is present exactly when end is "closed"'
        """
        match self.claim:
            case Pairing(by):
                text = f"{by} determines {self.column}"
            case Presence(present, when):
                text = f"{present} is present exactly when {self.column} is {spell_all(when, word='or')}"
            case Formula(within=within) if within:
                text = f"{self.claim.text}, within {spell(within)}"
            case claim:
                text = claim.text
        return text + (f" (for some values of {listed([test.column for test in self.where])})" if self.where else "")

    @property
    def subject(self) -> tuple[object, frozenset[str]]:
        """Rules with one subject say much the same, so a plan needs only one of them."""
        sort: object = type(self.claim)
        if isinstance(self.claim, Formula):  # an equation, a plain order, or a limit on some arithmetic
            first = self.claim.comparisons[0]
            sort = first.sign if first.sign == "==" else Operation in (type(first.left), type(first.right))
        return sort, frozenset(Rule(self.column, self.claim).columns)
