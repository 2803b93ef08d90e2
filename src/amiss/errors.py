"""The one error that bad input raises."""

from __future__ import annotations

import sys
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from amiss.passwords import mask_chain, masked, passwords_in


class AmissError(ValueError):
    """Bad input. The message names the cause and, where there is one, the way out.

    Whatever a caller passes may be an address with a password, so each message is masked here, with the error that
    was being handled.
    """

    def __init__(self, message: object = "") -> None:
        super().__init__(masked(str(message)))
        mask_chain(sys.exception(), passwords_in(str(message)))


class AmissWarning(UserWarning):
    """Something was guessed, set aside or changed, and the caller should know."""


def unknown(what: str, name: object, choices: Iterable[str]) -> AmissError:
    """Build the error for a name that is not among the choices.

    >>> unknown("column", "prcie", ["price", "carat"])
    AmissError("no column 'prcie'; did you mean 'price'?")
    """
    if not isinstance(name, Hashable):  # such as a column's values
        return AmissError(f"expected the name of a {what}, not {type(name).__name__}")
    choices = list(choices)
    folded = {choice.casefold().strip(): choice for choice in choices}
    if close := get_close_matches(str(name).casefold().strip(), folded, n=1):
        return AmissError(f"no {what} {name!r}; did you mean {folded[close[0]]!r}?")
    listed = ", ".join(map(repr, choices[:10])) + (", ..." if len(choices) > 10 else "")
    return AmissError(f"no {what} {name!r}; choose from {listed}")


def check_columns(names: Iterable[str], present: Collection[str], choices: Iterable[str] | None = None) -> None:
    """Refuse a name that is not present. `choices` are the ones to suggest, if some of those present are hidden."""
    for name in names:
        if name not in present:
            raise unknown("column", name, present if choices is None else choices)


@contextmanager
def inside(place: str) -> Iterator[None]:
    """Name the place in any message that the block raises."""
    try:
        yield
    except AmissError as error:
        raise AmissError(f"{place}: {error}") from None
