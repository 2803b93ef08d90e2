"""An immutable class behaves as the frozen dataclass with the same fields does."""

import pickle
from dataclasses import FrozenInstanceError, dataclass, field, replace
from inspect import signature

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amiss.files.types.numbers import Number
from amiss.immutable import immutable


def span(decorator):
    @decorator
    class Span:
        low: int
        high: int = 9
        notes: list = field(default_factory=list, hash=False)
        cache: int = field(default=0, compare=False, repr=False)

    return Span


OURS, THEIRS = span(immutable), span(dataclass(frozen=True))
digits = st.integers(0, 1)
calls = st.tuples(st.lists(digits, max_size=5), st.dictionaries(st.sampled_from(["low", "high", "cache", "x"]), digits))


def outcome(cls, first, second):
    try:
        a, b = (cls(*values, **named) for values, named in (first, second))
    except TypeError:
        return "refused"
    return repr(a), list(vars(a).items()), a == b, hash(a), repr(replace(a, high=5))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(calls, st.sampled_from([([0], {}), ([1, 1], {})]))
def test_any_call_gives_what_a_dataclass_gives(first, second):
    assert outcome(OURS, first, second) == outcome(THEIRS, first, second)


def test_it_is_frozen_and_shares_no_default():
    with pytest.raises(FrozenInstanceError):
        OURS(1).low = 2
    assert OURS(1).notes is not OURS(1).notes


def test_options():
    keyed, unequal = span(immutable(kw_only=True)), span(immutable(eq=False))
    with pytest.raises(TypeError):
        keyed(1)
    assert unequal(1) != unequal(1)


def test_it_can_be_pickled():
    assert pickle.loads(pickle.dumps(Number(decimal=","))) == Number(decimal=",")


def test_help_shows_the_fields():
    assert str(signature(OURS)) == "(low: int, high: int = 9, notes: list = [], cache: int = 0)"
    assert "noun" not in signature(Number).parameters  # a class variable
