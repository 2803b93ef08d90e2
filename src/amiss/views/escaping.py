"""Make a table's own text harmless to show. It imports nothing heavy, so that errors can use it."""

from __future__ import annotations

import re
import unicodedata

# Control codes, line separators, marks that reorder or hide text, and halves of surrogate pairs.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb]"
)


def plain(text: str) -> str:
    r"""Spell out the characters that would steer a terminal or reorder what is read.

    >>> print(plain("caf\xe9\x1b[2J\n\u202e"))
    café\x1b[2J\n\u202e
    """
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def span(text: str) -> int:
    """Count the terminal cells that text fills.

    >>> span("age"), span("年齢")
    (3, 4)
    """
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def head(text: str, width: int) -> str:
    """Take as much of the text's start as fits in `width` cells."""
    text = text[: max(width, 1)]
    while span(text) > width and len(text) > 1:
        text = text[:-1]
    return text


def clip(text: str, width: int) -> str:
    """Shorten text to `width` cells, and show that it was cut.

    >>> clip("systolic pressure", 11)
    'systolic...'
    """
    return text if span(text) <= width else head(text, width - 3).rstrip() + "..."
