"""Turn Rich's blocks into the text that one output can show."""

from __future__ import annotations

import io
from collections.abc import Iterable

from rich.console import Console, RenderableType

from amiss.views.escaping import plain

WIDEST = 120


def printed(blocks: Iterable[RenderableType], *, width: int, colour: bool) -> str:
    """Lay the blocks out in lines of at most `width` cells, with an empty line between them."""
    console = Console(
        file=io.StringIO(),
        width=min(width, WIDEST),
        height=25,  # without one, a dumb terminal's width overrules ours
        color_system="standard" if colour else None,
        force_jupyter=False,
        legacy_windows=False,
    )
    with console.capture() as captured:
        for block in blocks:
            console.print(block)
            console.print()
    return "\n".join(line.rstrip() for line in captured.get().rstrip().split("\n"))


def encodable(text: str, encoding: str) -> str:
    """A table's text, made harmless, in what `encoding` can hold."""
    return plain(text).encode(encoding, "backslashreplace").decode(encoding)
