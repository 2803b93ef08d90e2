"""Frozen dataclasses that cost next to nothing to define.

`dataclass(frozen=True)` compiles six methods for each class. An audit defines over a hundred classes, which made
that a tenth of its time, so these share their methods.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from functools import partial
from inspect import Parameter, Signature
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform, overload

_Class = TypeVar("_Class", bound=type)


@overload
def immutable(cls: _Class, /) -> _Class: ...
@overload
def immutable(*, eq: bool = True, kw_only: bool = False) -> Callable[[_Class], _Class]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def immutable(cls: Any = None, /, *, eq: bool = True, kw_only: bool = False) -> Any:
    """As `dataclass(frozen=True)`.

    >>> @immutable
    ... class Span:
    ...     low: int
    ...     high: int = 9
    >>> Span(1), Span(1) == Span(high=9, low=1)
    (Span(low=1, high=9), True)
    """
    if cls is None:
        return partial(immutable, eq=eq, kw_only=kw_only)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one would be worked out from the signature
    # To find the class variables, `dataclass` would search the text of every annotation three times.
    written = cls.__annotations__
    cls.__annotations__ = {name: object for name, said in written.items() if not str(said).startswith("ClassVar")}
    dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only)
    cls.__annotations__, cls.__signature__ = written, _SIGNATURE
    for name in written.keys() & cls.__dataclass_fields__.keys():
        cls.__dataclass_fields__[name].type = written[name]
    methods = {"__init__": _initialiser(cls), "__repr__": _shown, "__setattr__": _refuse, "__delattr__": _refuse}
    for name, method in (methods | (_comparisons(cls) if eq else {})).items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls


def _initialiser(cls: Any) -> Callable[..., None]:
    every = fields(cls)
    positional = [each.name for each in every if each.init and not each.kw_only]
    defaults = {each.name: each.default for each in every}
    factories = [(each.name, each.default_factory) for each in every if each.default_factory is not MISSING]
    required = {each.name for each in every if each.default is each.default_factory is MISSING}
    size, finish, set_attribute = len(every), getattr(cls, "__post_init__", None), object.__setattr__

    def initialise(self: object, /, *values: object, **given: object) -> None:
        count = len(values) + len(given)
        if values:
            given.update(zip(positional, values))  # noqa: B905, as the keyword would add a fifth to each call
        own = defaults | given
        if len(given) != count or len(own) != size or (count < size and not given.keys() >= required):
            raise TypeError(f"{cls.__name__} takes each of {list(defaults)} once, and got {count}: {sorted(given)}")
        for name, make in factories if count < size else ():
            if name not in given:
                own[name] = make()
        set_attribute(self, "__dict__", own)
        if finish:
            finish(self)

    return initialise


class _Signature:
    """What `help` and editors show of a class, worked out when they ask."""

    def __get__(self, instance: object, cls: Any) -> Signature:
        parameters = [
            Parameter(
                each.name,
                Parameter.KEYWORD_ONLY if each.kw_only else Parameter.POSITIONAL_OR_KEYWORD,
                default=_default(each),
                annotation=each.type,
            )
            for each in fields(cls)
            if each.init
        ]
        return Signature(sorted(parameters, key=attrgetter("kind")))


_SIGNATURE = _Signature()


def _default(each: Field[Any]) -> object:
    if each.default_factory is not MISSING:
        return each.default_factory()
    return Parameter.empty if each.default is MISSING else each.default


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
