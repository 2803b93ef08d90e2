"""A plan's entries as expressions, which the table's own engine runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import narwhals as nw
from narwhals.dtypes import DType

from amiss.cells import Cells
from amiss.engines.any_frame import HIDDEN, Frame, Typed, first_of
from amiss.engines.plain import tally_type
from amiss.engines.repeated_keys import marked_in_engine
from amiss.errors import AmissError
from amiss.files.types.formats import named
from amiss.files.types.losses import EXACT_IN_FLOAT, TOO_LONG
from amiss.files.types.numbers import Number
from amiss.plans.cell_text import as_json, spelled_as
from amiss.plans.contents import Contents
from amiss.plans.entries import Entry, acted_on
from amiss.plans.steps import Step, can_hold, fitting, roomy, steps_of
from amiss.plans.typed_values import bind, narrowed
from amiss.tally import Type

_DROPPED = f"{HIDDEN}dropped"


class BoundPlan:
    """What a plan does to one table. Every expression is to be evaluated on `frame`.

    Attributes
    ----------
    touched
        The columns that an entry may change, in the table's order.
    flags
        The columns to add, by name.
    dropped
        Whether a row goes.
    """

    def __init__(self, plan: Contents, typed: Typed) -> None:
        entries = bind(plan.decisions, _types(plan, typed))
        frame, operands = marked_in_engine(typed.frame, typed.operands, acted_on(entries))
        self.typed = typed = replace(typed, frame=frame, operands=operands)
        self._protected: dict[str, dict[int, Sequence[Cells]]] = defaultdict(dict)
        self._steps: dict[str, list[Step]] = defaultdict(list)
        self._drops: list[Step] = []
        flagged: dict[str, list[Cells]] = defaultdict(list)
        narrow = {name for name, dtype in typed.schema.items() if dtype == nw.Float32}
        for number, entry in enumerate(entries):
            if not entry.cells:
                continue
            entry = replace(entry, cells=tuple(narrowed(case, narrow) for case in entry.cells))
            if entry.protects:
                self._protected[entry.column][number] = entry.cells
            elif entry.action == "drop":
                self._drops.append(Step(number, entry, entry.cells, None))
            elif entry.action == "flag":
                flagged[entry.column] += entry.cells
            elif entry.action != "keep":
                steps = steps_of(number, entry)
                self._steps[entry.column] += (fitting(step, typed.schema[entry.column]) for step in steps)
        self.touched = [name for name in typed.columns if name in self._steps]

        self.flags: dict[str, nw.Expr] = {}
        taken = {name.casefold() for name in typed.columns}
        for column in dict.fromkeys(entry.column for entry in plan.decisions if entry.action == "flag"):
            name = f"{column}_flag"
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            self.flags[name] = self._hits(column, flagged[column])

        # Each cell's step is settled first, on the input as it came, so no entry sees another's work.
        chosen = {self._choice(name): self._first(self._steps[name]) for name in self.touched}
        self.frame: Frame = typed.staged(typed.frame.with_columns(**chosen, **{_DROPPED: self._first(self._drops)}))
        self.dropped = ~nw.col(_DROPPED).is_null()

    def _choice(self, name: str) -> str:
        return f"{HIDDEN}step_{self.typed.alias(name)}"

    def _hits(self, column: str, cells: Sequence[Cells]) -> nw.Expr:
        hits, kept = self.typed.matches(cells), [case for some in self._protected[column].values() for case in some]
        return hits & ~self.typed.matches(kept) if kept else hits

    def overlaps(self) -> Iterator[tuple[int, nw.Expr]]:
        """For each entry that may lose cells to another, its number, and that of the one that has each cell."""
        for step in (*self._drops, *(step for steps in self._steps.values() for step in steps)):
            name = step.entry.column
            rivals: list[nw.Expr] = [
                nw.when(self.typed.matches(kept)).then(number) for number, kept in self._protected[name].items()
            ]
            if step.entry.action != "drop" and step.number > self._steps[name][0].number:
                numbers = [other.number for other in self._steps[name]]
                rivals.append(nw.col(self._choice(name)).replace_strict(range(len(numbers)), numbers, default=None))
            if rivals:
                winner = first_of(rivals)
                yield step.number, nw.when(self.typed.matches(step.cells) & (winner != step.number)).then(winner)

    def _first(self, steps: Sequence[Step]) -> nw.Expr:
        """The position of the first of these steps that claims a row, or null."""
        claims = []
        for number, step in enumerate(steps):
            hits = self._hits(step.entry.column, step.cells)
            if step.entry.action == "rescale":  # a word cannot be rescaled
                hits = hits & ~self.typed.col(step.entry.column).is_null()
            claims.append(nw.when(hits).then(nw.lit(number, nw.Int32)))
        return first_of(claims) if claims else nw.lit(None, nw.Int32)

    def value(self, name: str) -> nw.Expr:
        """A touched column after treatment. Its type widens only where the new values need that."""
        typed, steps, chosen = self.typed, self._steps[name], nw.col(self._choice(name))
        dtype = roomy(typed.schema[name], steps)
        old = _cast(typed.col(name), typed.schema[name], dtype)
        values = [nw.when(chosen.is_null()).then(old)]
        for number, step in enumerate(steps):
            if step.entry.action == "rescale":
                new = _rescaled(_cast(old, dtype, nw.Float64()), step.entry).cast(dtype)
                values.append(nw.when(chosen == number).then(new))
            elif step.to is not None:
                values.append(nw.when(chosen == number).then(typed.spell(step.to, dtype)))
        return first_of(values)

    def changed(self, name: str) -> nw.Expr:
        """Whether a cell of a touched column differs from what it was."""
        was = self.typed.schema[name]
        same = self.value(name) == _cast(self.typed.col(name), was, roomy(was, self._steps[name]))
        return ~nw.col(self._choice(name)).is_null() & ~same.fill_null(False)

    def left(self, name: str, cells: nw.Expr) -> nw.Expr:
        """These cells of a column where the plan leaves them be, and null elsewhere."""
        if name not in self._steps and not self._drops:
            return cells
        return nw.when(~(self.dropped | self.changed(name) if name in self._steps else self.dropped)).then(cells)

    def rounded(self, names: Collection[str]) -> dict[str, str]:
        """For each of these columns that becomes floats, a cell that is left alone and has too many digits for that."""
        typed, long = self.typed, {}
        for name in filter(self._steps.__contains__, names):
            was = typed.schema[name]
            narrow = not (was.is_integer() or was.is_decimal()) or not can_hold(
                was, [EXACT_IN_FLOAT // 10 ** getattr(was, "scale", 0)]
            )
            if not narrow and roomy(was, self._steps[name]) == nw.Float64:
                text = typed.col(name).cast(nw.String)
                if was.is_integer():
                    test = (typed.col(name) > EXACT_IN_FLOAT) | (
                        typed.col(name) < (-EXACT_IN_FLOAT if was.is_signed_integer() else 0)
                    )
                else:
                    test = text.str.replace_all("[.]", "").str.contains(TOO_LONG)
                long[name] = self.left(name, nw.when(test).then(text)).max()
        if not long:
            return {}
        found = typed.fetch(self.frame.select(**{f"n{at}": cell for at, cell in enumerate(long.values())}))
        return {name: cell for name, cell in zip(long, found.row(0), strict=True) if cell is not None}

    def refuse_rounding(self) -> None:
        """Stop rather than change a number that no entry names. Text can stay text instead."""
        for name, cell in self.rounded([name for name in self.touched if name not in self.typed.originals]).items():
            raise AmissError(f"the plan makes floats of column {name!r}, which would round its {cell}; cast it to text")

    def _new_text(self, name: str, format: str | None) -> nw.Expr:
        """What each chosen cell becomes, as text: in a column's own spelling, or else in the plain one."""
        chosen, texts = nw.col(self._choice(name)), []
        for number, step in enumerate(self._steps[name]):
            if step.entry.action == "rescale":
                text = self.value(name).cast(nw.String).str.replace_all(r"[.]0+$", "")
                if isinstance(spelling := named(format or "text"), Number):
                    text = text.str.replace_all(".", spelling.decimal, literal=True)
                    text = nw.concat_str(nw.lit(spelling.prefix), text, nw.lit(spelling.suffix))
                texts.append(nw.when(chosen == number).then(text))
            elif step.to is not None:
                texts.append(nw.when(chosen == number).then(nw.lit(spelled_as(step.to, format))))
        return first_of(texts) if texts else nw.lit(None, nw.String)

    def text(self, name: str) -> nw.Expr:
        """A touched column as text, in which each cell that is left alone is as it was stored."""
        new = self._new_text(name, self.typed.reading.formats.get(name))
        return nw.when(self.changed(name)).then(new).otherwise(self.typed.text(name))

    def log(self, *, in_memory: bool = False) -> Frame:
        """One line for each changed cell and each dropped row. A table `in_memory` is quicker column by column."""
        old = self.typed.text
        logged = {name: self.changed(name) & ~self.dropped for name in self.touched}
        cells = {
            name: {
                "reason": nw.when(test).then(_reasons(self._choice(name), [s.entry.why for s in self._steps[name]])),
                "old": old(name),
                "new": self._new_text(name, None),
            }
            for name, test in logged.items()
        }
        if in_memory:
            parts = [
                self.frame.filter(logged[name]).select(row=self.typed.row, column=nw.lit(name), **cells[name])
                for name in cells
            ]
        else:
            parts = [self.typed.long(self.frame, cells)] if cells else []
        parts = [part.select("row", "column", "old", "new", "reason") for part in parts]
        if self._drops or not parts:
            nothing = nw.lit(None, nw.String)
            whys = [step.entry.logged[1] for step in self._drops]
            names = [
                name for name in self.typed.columns if name in self.typed.operands.plains or name in self.typed.texts
            ]
            row = as_json({name: old(name) for name in names}, self.frame) if whys else nothing
            parts.append(
                self.frame.filter(self.dropped).select(
                    row=self.typed.row, column=nothing, old=row, new=nothing, reason=_reasons(_DROPPED, whys)
                )
            )
        return self.typed.stack(parts)


def _types(plan: Contents, typed: Typed) -> dict[str, Type | None]:
    plains = typed.operands.plains
    types: dict[str, Type | None] = {name: tally_type(plains[name]) for name in typed.columns if name in plains}
    acting = (name for entry in plan.decisions if not entry.proposed for name in entry.columns)
    if odd := [name for name in acting if name in typed.columns and name not in plains]:
        raise AmissError(f"the plan cannot test column {odd[0]!r}, which holds lists, records or other objects")
    # A column with nothing in it has whatever type its library gives to nothing.
    unexpected = [
        name
        for name in dict.fromkeys(name for entry in plan.decisions for name in entry.columns)
        if name in types and types[name] != (plan.baseline[name].type if name in plan.baseline else types[name])
    ]
    if unexpected:
        filled = (nw.when(typed.matches([Cells(name)])).then(nw.lit(1)).count() for name in unexpected)
        counts = typed.fetch(typed.frame.select(**{f"n{at}": count for at, count in enumerate(filled)})).row(0)
        types |= {name: None for name, count in zip(unexpected, counts, strict=True) if not count}
    return types


def _cast(column: nw.Expr, was: DType, dtype: DType) -> nw.Expr:
    return column if was == dtype else column.cast(dtype)


def _rescaled(old: nw.Expr, entry: Entry) -> nw.Expr:
    """Convert, and round to 12 to 14 digits, so that 773 * 0.1 is 77.3 and not 77.30000000000001."""
    new = old * entry.factor + entry.offset
    sizes = [(new.abs() >= 10.0**power) & (new.abs() < 10.0 ** (power + 3)) for power in range(-6, 9, 3)]
    return nw.coalesce(*(nw.when(size).then(new.round(17 - 3 * at)) for at, size in enumerate(sizes)), new)


def _reasons(choice: str, reasons: Sequence[str]) -> nw.Expr:
    cases = [nw.when(nw.col(choice) == number).then(nw.lit(reason)) for number, reason in enumerate(reasons)]
    return first_of(cases) if cases else nw.lit(None, nw.String)
