"""DuckDB, when the table comes through Ibis."""

from typing import Any

import ibis.expr.operations as ops

from amiss.engines.remote.databases.database import Database
from amiss.engines.remote.duck import CONVERSIONS


class DuckDb(Database):
    conversions = CONVERSIONS

    def rewritten(self, node: Any) -> Any:
        """Before version 2, DuckDB may cast text ahead of the CASE that guards the cast."""
        is_guarded = isinstance(node, ops.Cast) and node.to.is_numeric() and node.arg.dtype.is_string()
        return ops.TryCast(node.arg, node.to) if is_guarded else node
