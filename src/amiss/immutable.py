"""Frozen dataclasses that cost next to nothing to define.

`dataclass(frozen=True)` compiles six methods for each class. An audit defines over a hundred classes, which made
that a tenth of its time, so the inner ones share their methods. Those that users hold stay plain dataclasses.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform, overload

_Class = TypeVar("_Class", bound=type)


@overload
def immutable(cls: _Class, /) -> _Class: ...
@overload
def immutable(*, eq: bool = True, kw_only: bool = False) -> Callable[[_Class], _Class]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """As `dataclass(frozen=True)`, without `__post_init__`.

    >>> @immutable
    ... class Span:
    ...     low: int
    ...     high: int = 9
    >>> Span(1), Span(1) == Span(high=9, low=1)
    (Span(low=1, high=9), True)
    """
    if cls is None:
        return partial(immutable, eq=eq, kw_only=kw_only)
    assert not hasattr(cls, "__post_init__")
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one would be worked out from the signature
    dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
    methods = {"__init__": _initialiser(cls), "__repr__": _shown, "__setattr__": _refuse, "__delattr__": _refuse}
    for name, method in (methods | (_comparisons(cls) if eq else {})).items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls


def _initialiser(cls: Any) -> Callable[..., None]:
    every = fields(cls)
    positional = [each.name for each in every if each.init and not each.kw_only]
    defaults = {each.name: each.default for each in every}
    factories = {each.name: each.default_factory for each in every if each.default_factory is not MISSING}
    required = {name for name, default in defaults.items() if default is MISSING and name not in factories}

    def initialise(self: object, /, *values: object, **given: object) -> None:
        count, own = len(values) + len(given), self.__dict__
        given.update(zip(positional, values, strict=False))
        own.update(defaults)
        own.update(given)
        for name, make in factories.items():
            if name not in given:
                own[name] = make()
        if len(given) != count or len(own) != len(every) or not given.keys() >= required:
            raise TypeError(f"{cls.__name__} takes each of {list(defaults)} once, and got {count}: {sorted(given)}")

    return initialise


def _comparisons(cls: Any) -> dict[str, Callable[..., object]]:
    compared = _getter([each.name for each in fields(cls) if each.compare])
    hashed = _getter([each.name for each in fields(cls) if (each.compare if each.hash is None else each.hash)])

    def equal(self: object, other: object) -> object:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    return {"__eq__": equal, "__hash__": lambda self: hash(hashed(self))}


def _getter(names: list[str]) -> Callable[[object], tuple[object, ...]]:
    return attrgetter(*names) if len(names) > 1 else lambda self: tuple(getattr(self, name) for name in names)


def _shown(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse(self: object, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change field {name!r}")
