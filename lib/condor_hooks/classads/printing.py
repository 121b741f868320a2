"""Python values to ClassAd text.

Old syntax is for startd cron output and `set_job_attr`; its only escape is \\".
New syntax is for `set_job_attr_delayed`. Whatever is sent in new syntax is later stored in
old syntax, so both refuse the strings that old syntax cannot hold.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Literal

    Syntax = Literal["old", "new"]

MAX_DEPTH = 32
_RESERVED = frozenset(("true", "false", "undefined", "error", "is", "isnt", "parent"))
_NEW_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)}
_NEW_ESCAPES.update({ord("\\"): "\\\\", ord('"'): '\\"'})


class ClassAdError(ValueError):
    """A name or value that cannot be written safely."""


def check_name(name: object) -> str:
    """Return `name` if it can name an attribute."""
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise ClassAdError(
            f"{name!r} is not an attribute name: use ASCII letters, digits and _, and do not start with a digit"
        )
    if name.lower() in _RESERVED:
        raise ClassAdError(f"{name!r} is a ClassAd keyword: choose another attribute name")
    return name


def clean_text(text: str, limit: int = 300) -> str:
    """Make any text, such as an error message, one printable line that `format_value` accepts."""
    printable = "".join(char if char.isprintable() else " " for char in text[: limit * 8])
    line = " ".join(printable.split())
    if len(line) > limit:
        line = line[: limit - 3] + "..."
    return line.rstrip("\\ ")


def format_value(value: object, syntax: Syntax = "old") -> bytes:
    """Write one value, which reads back as the same value of the same type."""
    if syntax not in ("old", "new"):
        raise ClassAdError(f"syntax is 'old' or 'new', not {syntax!r}")
    try:
        return _format(value, syntax, 0).encode("utf-8", "surrogateescape")
    except UnicodeEncodeError as error:
        raise ClassAdError("a string holds half a surrogate pair: pass it through clean_text()") from error


def format_ad(attributes: Mapping[str, object], syntax: Syntax = "old") -> bytes:
    """Write a whole ad: a line per attribute in old syntax, `[ a = 1; b = 2 ]` in new syntax."""
    if syntax != "old":
        return format_value(dict(attributes), syntax) + b"\n"
    _check_names(attributes)
    return b"".join(b"%b = %b\n" % (name.encode(), format_value(value)) for name, value in attributes.items())


def _check_names(attributes: Mapping[str, object]) -> None:
    seen: dict[str, str] = {}
    for name in attributes:
        other = seen.setdefault(check_name(name).lower(), name)
        if other != name:
            raise ClassAdError(f"{other} and {name} are one attribute, as names ignore case: drop one")


def _format(value: object, syntax: Syntax, depth: int) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise ClassAdError("an integer does not fit in 64 bits, and HTCondor would read 0: use a float")
        return int.__repr__(value)
    if isinstance(value, float):
        text = float.__repr__(value)
        return {"inf": 'real("INF")', "-inf": 'real("-INF")', "nan": 'real("NaN")'}.get(text, text)
    if isinstance(value, str):
        return _quote(value, syntax)
    if depth >= MAX_DEPTH:
        raise ClassAdError(f"lists and ads are nested more than {MAX_DEPTH} deep: flatten the value")
    if isinstance(value, (list, tuple)):
        return "{" + ", ".join(_format(item, syntax, depth + 1) for item in value) + "}"
    if isinstance(value, dict):
        _check_names(value)
        return "[" + "; ".join(f"{name} = {_format(item, syntax, depth + 1)}" for name, item in value.items()) + "]"
    raise ClassAdError(f"a {type(value).__name__} has no ClassAd form: use bool, int, float, str, list or dict")


def _quote(text: str, syntax: Syntax) -> str:
    if "\n" in text or "\r" in text or "\0" in text:
        raise ClassAdError(f"{text[:40]!r} holds a line break or NUL, which HTCondor cannot store: use clean_text()")
    if text.endswith("\\"):
        raise ClassAdError(f"{text[-40:]!r} ends in a backslash, which crashes the job's shadow: use clean_text()")
    return '"' + (text.replace('"', '\\"') if syntax == "old" else text.translate(_NEW_ESCAPES)) + '"'
