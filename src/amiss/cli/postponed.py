"""Put off the parts of Polars and NumPy that the program never uses, which are a tenth of a small audit's time.

Whatever is asked of such a module still works: it is run then.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_UNUSED = {
    *(f"polars.io.{source}" for source in ("database", "delta", "iceberg", "lance", "pyarrow_dataset", "spreadsheet")),
    "numpy._core._add_newdocs",  # docstrings, which `python -OO` does without too
}
# Polars imports these functions by name, so to be imported cannot count as a use of them.
_READERS = ("read_", "scan_", "delete_")


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def real(name: str) -> Any:
            if vars(module).pop("__getattr__", None):
                SourceFileLoader.exec_module(self, module)
            return getattr(module, name)

        def attribute(name: str) -> Any:
            is_reader = name.startswith(_READERS)
            return (lambda *values, **options: real(name)(*values, **options)) if is_reader else real(name)

        vars(module)["__getattr__"] = attribute


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _UNUSED else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


def postpone_unused() -> None:
    """Call it before NumPy and Polars are imported."""
    sys.meta_path.insert(0, _Finder())
