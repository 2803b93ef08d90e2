"""Find the passwords in a piece of text, however the address that holds them was mistyped."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

_MASK = "***"
_NAME = r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|(?:api|access|account|private)[_-]?key"
# A value typed without escapes may hold anything, so it runs to the next setting or the end of the message's clause.
_VALUE = r"""(?:'(?:\\.|[^'])*'|"[^"]*"|\{(?:\}\}|[^}])*\})?.*?(?=[&\s]\w+ ?=|; ?\w[\w ]{0,20}=|[:;] |$)"""
# Each has what leads up to the password as its first group, and the password as its second.
_PLACES = (
    # scheme://user:password@host, also with the slashes that a path drops. It runs to the last @ that it can.
    r"(\w\w(?::[/\\]{1,3}|//)(?![/\\]|[a-z]:[/\\])[^:/\\\n]{0,200}:)((?:(?!\w:/+[^:/]*:).)+|.+)(?=@)",
    r"(\bjdbc:oracle:\w+:[^/@\s]+/)(.+)(?=@)",
    # user:password@host, with no scheme
    r"((?<![\w.-])(?![a-z]:[/\\])[\w.-]+:)(?![/\\]{2}|[/\\][\w.@-]*:|\w+:[/\\])(\S+)(?=@[\w\[(/])",
    rf"((?:(?:{_NAME})\w{{0,20}}|[?&;](?:pass|key|sig|signature))\s*=(?!=)\s*|--pass(?:word)?\s+)({_VALUE})",
)
# An address is near the start of a message, and the patterns are slow on megabytes.
_SEARCHED = 10_000
_DEEPEST = 50


def passwords_in(text: str) -> list[str]:
    """The passwords in text, as typed and as a driver may spell them.

    >>> passwords_in("host=db password=a%40b user=me")
    ['a%40b', 'a@b']
    """
    typed = [found[2] for found in _found(text)]
    return list(dict.fromkeys(form for one in typed for form in (one, unquote(one), quote(unquote(one), safe=""))))


def masked(text: str, known: Iterable[str] = ()) -> str:
    """The text without its passwords, or any of the `known` ones.

    >>> masked("cannot write mysql:/me:a/b@db/sales: there is no folder mysql:/me:a")
    'cannot write mysql:/me:***@db/sales: there is no folder mysql:/me:***'
    """
    for password in sorted(filter(None, known), key=len, reverse=True):
        text = text.replace(password, _MASK)
    hidden = set[int]()
    for found in _found(text):
        lead, password = re.split(r"[/\\](?=.)", found[1])[-1], found[2]
        # Taken for a path, an address is cut at each slash to name its folders.
        folders = ""
        for part in reversed(re.split(r"(?<=.)(?=[/\\])", password, maxsplit=_DEEPEST)):
            folders = f"(?:{re.escape(part)}{folders}{'?' * bool(folders)})"
        hidden.update(range(*found.span(2)))
        for again in re.finditer(f"{re.escape(lead)}({folders})", text):
            hidden.update(range(*again.span(1)))
    if not hidden:
        return text
    return "".join(mark if at not in hidden else _MASK * (at - 1 not in hidden) for at, mark in enumerate(text))


def mask_chain(error: BaseException | None, known: Iterable[str] = ()) -> None:
    """Mask the passwords in an error and in those behind it, all of which a traceback prints."""
    waiting, seen, known = [error], set[int](), list(known)
    while waiting:
        if (error := waiting.pop()) is None or id(error) in seen:
            continue
        seen.add(id(error))
        error.args = tuple(masked(each, known) if isinstance(each, str) else each for each in error.args)
        for field in ("filename", "filename2", "strerror") if isinstance(error, OSError) else ():
            if (said := str(getattr(error, field))) != (safe := masked(said, known)):
                setattr(error, field, safe)
        waiting += [error.__cause__, error.__context__]


def _found(text: str) -> list[re.Match[str]]:
    if not ("@" in text or "=" in text or "--pass" in text):
        return []
    return [found for place in _PLACES for found in re.finditer(place, text[:_SEARCHED], re.I | re.S) if found[2]]
