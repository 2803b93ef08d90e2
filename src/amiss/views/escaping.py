"""Make a table's own text harmless to show. It imports nothing heavy, so that errors can use it."""

from __future__ import annotations

import re

from rich.cells import cell_len, set_cell_size

# Control codes, line separators, marks that reorder or hide text, and halves of surrogate pairs.
_UNSAFE = r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufeff\ufff9-\ufffb]"


def plain(text: str) -> str:
    r"""Spell out the characters that would steer a terminal or reorder what is read.

    >>> print(plain("caf\xe9\x1b[2J\n\u202e"))
    café\x1b[2J\n\u202e
    """
    if text.isprintable():  # most text, and none of these is
        return str(text)
    return re.sub(_UNSAFE, lambda found: found[0].encode("unicode_escape").decode(), text)


def clip(text: str, width: int) -> str:
    """Shorten text to `width` terminal cells, and show that it was cut.

    >>> clip("systolic pressure", 11)
    'systolic...'
    """
    return (
        text
        if 2 * len(text) <= width or cell_len(text) <= width
        else set_cell_size(text, max(width - 3, 1)).rstrip() + "..."
    )
