"""A piece of a database's own SQL inside an Ibis expression, for what Ibis cannot say, such as COLLATE."""

from __future__ import annotations

from typing import Any

import ibis.expr.datashape as shapes
import ibis.expr.operations as ops
import sqlglot.expressions
from ibis.backends.sql.compilers.base import SQLGlotCompiler
from ibis.common.typing import VarTuple
from ibis.expr.datatypes import DataType


class AmissFragment(ops.Value):  # type: ignore[misc]
    template: str
    operands: VarTuple[ops.Value]
    dtype: DataType
    shape = shapes.columnar


def fragment(template: str, dtype: Any, *operands: Any) -> Any:
    """The SQL of `template`, with the operands at {0}, {1}... Templates are our own, never a user's text."""
    return AmissFragment(template, operands, dtype).to_expr()


def _compile(compiler: Any, op: Any, *, template: str, operands: Any, dtype: Any) -> Any:
    written = [f"({operand.sql(compiler.dialect)})" for operand in operands]
    return sqlglot.expressions.Var(this=f"({template.format(*written)})")


# Ibis finds the rule for an operation by its name. The rule goes on Ibis's own compilers, since they are what will run
# the table that `plan.apply` returns.
SQLGlotCompiler.visit_AmissFragment = _compile
