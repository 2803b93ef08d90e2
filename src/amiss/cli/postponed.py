"""Put off the parts of Polars and NumPy that the program seldom uses, which are a tenth of a small audit's time.

Such a module still works: it is run when it is first needed.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_SOURCES = "avro clipboard database delta iceberg ipc json lance lines ndjson pyarrow_dataset spreadsheet".split()
_UNUSED = {
    *(f"polars.io.{source}" for source in _SOURCES),
    "polars.catalog.unity",
    "polars.sql",
    "numpy._core._add_newdocs",  # docstrings, which `python -OO` does without too
    "numpy.ma",
}
# Polars imports these by name, so only a call counts as a use of them.
_CALLED = ("read_", "scan_", "delete_", "Catalog", "SQLContext", "sql")


def _while_unmasked(name: str, real: Callable[[str], Any]) -> Any:
    """NumPy and Polars ask `numpy.ma` about every array, and none can be masked before its class exists."""
    import numpy as np

    answers: dict[str, Callable[..., Any]] = {
        "is_masked": lambda _: False,
        "isMaskedArray": lambda _: False,
        "getmask": lambda _: np.False_,
        "getdata": np.asanyarray,
    }

    def answer(*values: Any, **options: Any) -> Any:
        return (real(name) if options or "numpy.ma.core" in sys.modules else answers[name])(*values, **options)

    return answer if name in answers else np.False_ if name == "nomask" else real(name)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        lock, pending = threading.RLock(), [super().exec_module]

        def real(name: str) -> Any:
            with lock:
                if pending:
                    pending.pop()(module)
            return object.__getattribute__(module, name)

        def attribute(name: str) -> Any:
            if pending and self.name == "numpy.ma":
                return _while_unmasked(name, real)
            if pending and name.startswith(_CALLED):
                return lambda *values, **options: real(name)(*values, **options)
            return real(name)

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
