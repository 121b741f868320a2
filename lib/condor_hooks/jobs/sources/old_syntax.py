"""Values that came in another form, as the ads in old ClassAd syntax that the scanner reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ...classads import ClassAdError, Expression, format_value

_UNWRITABLE = {ord("\n"): " ", ord("\r"): " ", 0: " "}


def as_ad(values: Mapping[str, object]) -> bytes:
    lines = [
        f"{name} = {_as_text(value)}\n" for name, value in values.items() if name.isascii() and name.isidentifier()
    ]
    return "".join(lines).encode("utf-8", "replace") + b"\n"


def _as_text(value: object) -> str:
    if isinstance(value, Expression):
        return value.text.translate(_UNWRITABLE)
    if isinstance(value, str):
        return '"' + (value if value.isprintable() else value.translate(_UNWRITABLE)).replace('"', '\\"') + '"'
    try:
        return format_value(value).decode("utf-8", "replace")
    except ClassAdError:
        return "undefined"


def in_blocks(ads: Iterable[bytes], block_bytes: int) -> Iterator[bytes]:
    block, size = [], 0
    for ad in ads:
        block.append(ad)
        size += len(ad)
        if size > block_bytes:
            yield b"".join(block)
            block, size = [], 0
    yield b"".join(block)
