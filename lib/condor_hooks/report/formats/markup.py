"""The pieces of HTML that the page's parts share. Users' text enters the page only through `text`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape

from ...text import visible

_COMMAND = re.compile(r"`(condor[-_][\w .-]+)`")


def text(plain: str) -> str:
    return escape(visible(plain))


def name(plain: str) -> str:
    """A name that is written from right to left must not draw its neighbours in."""
    return f"<bdi>{text(plain)}</bdi>"


def prose(plain: str) -> str:
    return _COMMAND.sub(r"<code>\1</code>", text(plain))


def paste_box(caption: str, lines: Sequence[str]) -> str:
    """For lines of one language, that go to one place."""
    if not lines:
        return ""
    rows = "".join(f"<span>{text(line)}\n</span>" for line in lines)
    return (
        f'<figure class="paste"><figcaption>{text(caption)}</figcaption>'
        f'<button type="button">Copy</button><pre tabindex="0">{rows}</pre></figure>'
    )
