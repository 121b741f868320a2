"""Old-syntax ClassAd text, as hooks get it, to Python values. It never evaluates and never raises."""

from __future__ import annotations

import os

from .printing import MAX_DEPTH

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

MAX_LINE_BYTES = 1 << 16  # of a wanted attribute in read_ad
_BOM = b"\xef\xbb\xbf"
_WORDS: dict[str, object] = {
    "true": True,
    "false": False,
    "undefined": None,
    'real("inf")': float("inf"),
    'real("-inf")': float("-inf"),
    'real("nan")': float("nan"),
}


class Expression:
    """A value that is not a literal, kept as its text."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and other.text == self.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"


class Ad:
    """Attributes by name, in any letter case. A value is parsed when it is asked for."""

    def __init__(self, lines: Iterable[bytes] = ()) -> None:
        self._attributes: dict[str, tuple[str, bytes]] = {}
        for line in lines:
            left, equals, text = line.partition(b"=")
            name = left.removeprefix(_BOM).strip().decode("latin-1")
            if equals and name.isascii() and name.isidentifier():
                self._attributes[name.lower()] = (name, text)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._attributes

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._attributes.values())

    def __len__(self) -> int:
        return len(self._attributes)

    def get(self, name: str) -> object:
        """The value, an `Expression`, or None if it is absent or undefined."""
        found = self._attributes.get(name.lower())
        return parse_value(found[1]) if found else None

    def text(self, name: str) -> str | None:
        """The value as it was written."""
        found = self._attributes.get(name.lower())
        return found[1].strip().decode("utf-8", "surrogateescape") if found else None

    def integer(self, name: str) -> int | None:
        value = self.get(name)
        return value if type(value) is int else None

    def string(self, name: str) -> str | None:
        value = self.get(name)
        return value if isinstance(value, str) else None

    def boolean(self, name: str) -> bool | None:
        value = self.get(name)
        return bool(value) if isinstance(value, int) else None

    def to_dict(self) -> dict[str, object]:
        return {name: self.get(name) for name in self}


def parse_ad(data: bytes) -> Ad:
    """Read one ad. The last of two equal names wins, and lines that are no attribute are passed over."""
    return Ad(data.split(b"\n"))  # not splitlines: form feed and CR are data


def read_ad(descriptor: int, names: Iterable[str]) -> Ad:
    """Read a file descriptor to its end and keep only `names`, in constant memory however large the ad."""
    wanted = {name.lower().encode() for name in names}
    kept: dict[bytes, bytes] = {}
    rest = b""
    while True:
        chunk = os.read(descriptor, MAX_LINE_BYTES)
        *lines, rest = (rest + (chunk or b"\n")).split(b"\n")
        for line in lines:
            name = line.partition(b"=")[0].removeprefix(_BOM).strip().lower()
            if name in wanted and len(line) <= MAX_LINE_BYTES:
                kept[name] = line
        rest = rest[: MAX_LINE_BYTES + 1]  # enough to know that the line is too long
        if not chunk:
            return Ad(kept.values())


def parse_value(data: bytes) -> object:
    """Read one value. What is not a literal comes back as an `Expression`."""
    text = data.strip().decode("utf-8", "surrogateescape")
    try:
        value, end = _value(text, 0, 0)
    except (ValueError, IndexError):
        return Expression(text)
    return value if end == len(text) else Expression(text)


def _skip_space(text: str, at: int) -> int:
    while at < len(text) and text[at] in " \t":
        at += 1
    return at


def _value(text: str, at: int, depth: int) -> tuple[object, int]:
    """Parse the literal at `at`, and return it with the position after it and any white space."""
    at = _skip_space(text, at)
    value: object
    if text[at] == '"':
        value, at = _string(text, at)
    elif text[at] in "{[" and depth < MAX_DEPTH:
        value, at = _container(text, at, depth + 1)
    else:
        start = at
        while at < len(text) and text[at] not in " \t,;}]":
            at += 1
        value = _word(text[start:at].lower())
    return value, _skip_space(text, at)


def _string(text: str, start: int) -> tuple[str, int]:
    end = text.index('"', start + 1)
    while text[end - 1] == "\\" and end < len(text) - 1:  # at the end of the line, \" closes the string
        end = text.index('"', end + 1)
    return text[start + 1 : end].replace('\\"', '"'), end + 1


def _container(text: str, at: int, depth: int) -> tuple[object, int]:
    is_list = text[at] == "{"
    separator, closer = ",}" if is_list else ";]"
    items: list[object] = []
    names: list[str] = []
    at = _skip_space(text, at + 1)
    while text[at] != closer:
        if not is_list:
            equals = text.index("=", at)
            names.append(text[at:equals].strip())
            if not names[-1].isidentifier():
                raise ValueError
            at = equals + 1
        item, at = _value(text, at, depth)
        items.append(item)
        if text[at] == separator:
            at = _skip_space(text, at + 1)
        elif text[at] != closer:
            raise ValueError
    return (items if is_list else dict(zip(names, items))), at + 1


def _word(word: str) -> object:
    if word in _WORDS:
        return _WORDS[word]
    if word.strip("0123456789+-.e"):  # Python would also take 1_0, inf and nan
        raise ValueError
    digits = word.lstrip("+-")
    if not digits.isdigit():
        return float(word)
    if len(digits) > 19 or (digits[0] == "0" and len(digits) > 1) or not -(2**63) <= int(word) < 2**63:
        raise ValueError
    return int(word)
