"""Lines of styled text for a terminal. Rich's console would lay them out too, in a twentieth of an audit's time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from rich.cells import cell_len, set_cell_size

from amiss.immutable import immutable
from amiss.views.escaping import plain

WIDEST = 120
# A style is the figures of its ANSI code.
BOLD, DIM, GREEN, YELLOW, CYAN = "1", "2", "1;32", "1;33", "1;36"


@immutable
class Styled:
    """A text, and the style of each of its characters."""

    text: str
    styles: list[str]

    @classmethod
    def of(cls, parts: Iterable[tuple[str, str]]) -> Styled:
        """Join pairs of a text and its style."""
        whole, styles = "", list[str]()
        for text, style in parts:
            whole += text
            styles += [style] * len(text)
        return cls(whole, styles)

    def wrapped(self, width: int, indent: str) -> Iterator[Styled]:
        """Lines of at most `width` cells, of which the later are indented. Only a word too long for one is cut.

        >>> [line.text for line in Styled.of([("one two 三四五六", "")]).wrapped(7, "  ")]
        ['one two', '  三四', '  五六']
        """
        text, styles, margin = self.text, self.styles, ""
        while text:
            end = _fitting(text, width - len(margin))
            yield Styled(margin + text[:end], [""] * len(margin) + styles[:end])
            text, margin = text[end:].lstrip(), indent
            styles = styles[len(styles) - len(text) :]

    def shown(self, *, colour: bool) -> str:
        text = self.text.rstrip()
        if not colour:
            return text
        runs = groupby(zip(text, self.styles, strict=False), itemgetter(1))
        parts = (("".join(letter for letter, _ in run), style) for style, run in runs)
        return "".join(f"\x1b[{style}m{part}\x1b[0m" if style else part for part, style in parts)


def _fitting(text: str, width: int) -> int:
    """How many characters go on the first line."""
    end = used = 0
    for word in re.finditer(r"\s*\S+", text):
        if (used := used + cell_len(word[0])) > width:
            return end or len(set_cell_size(text[: word.end()], width).rstrip())
        end = word.end()
    return len(text)


def encodable(text: str, encoding: str) -> str:
    """A table's text, made harmless, in what `encoding` can hold."""
    return plain(text).encode(encoding, "backslashreplace").decode(encoding)
