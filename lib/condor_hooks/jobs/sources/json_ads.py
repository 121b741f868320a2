"""`condor_history -json`, and the suite's own JSON records, as ads in old syntax."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from ...classads import Expression
from ...record.runs import SCHEMA
from ...system.errors import UserError
from ..problems import MAX_AD_BYTES, Problems
from .old_syntax import as_ad
from .records import attributes_of_record

_NEXT_OBJECT = re.compile(r'\n(?:[,\[]?|[^\n"{]*: )(?=\{)')  # at the start of a line, or of a syslog message
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_SYSLOG_LINE = re.compile(r"[^\n{]*\S: ")


def json_as_ads(chunks: Iterator[bytes], name: str, problems: Problems) -> Iterator[bytes]:
    for line, found in _objects(chunks, name, problems):
        try:
            yield _as_ad(found, name)
        except (ValueError, TypeError, OverflowError) as error:
            problems.add(name, line, f"this object is left out: {error}")


def _objects(chunks: Iterator[bytes], name: str, problems: Problems) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line, from an array or from lines, without holding the whole file."""
    texts = codecs.iterdecode(chunks, "utf-8", "replace")
    decoder = json.JSONDecoder(strict=False)
    text, at, line, is_all = "", 0, 1, False

    def skip_to(position: int) -> None:
        nonlocal at, line
        line += text.count("\n", at, position)
        at = position

    while True:
        skip_to(_BETWEEN_OBJECTS.match(text, at).end())  # type: ignore[union-attr]
        line_end = text.find("\n", at)
        if (line_end >= 0 or is_all) and at < len(text) and text[at] != "{":
            line_end = len(text) if line_end < 0 else line_end
            ours = text.find(']: {"schema":', at, line_end)
            if ours < 0 and not _SYSLOG_LINE.match(text, at):  # syslog holds other programs' lines too
                problems.add(name, line, "this line is not JSON")
            skip_to(line_end if ours < 0 else ours + 3)
            continue
        try:
            found, end = decoder.raw_decode(text, at) if text.startswith("{", at) else decoder.raw_decode("")
        except (ValueError, RecursionError):
            following = _NEXT_OBJECT.search(text, at)
            if following or (is_all and at < len(text)):
                problems.add(name, line, "this object is damaged or cut off, and is left out")
                skip_to(following.end() if following else len(text))
            elif is_all:
                return
            elif len(text) - at > MAX_AD_BYTES:
                raise UserError(
                    f"{name}:{line}: an object of over {MAX_AD_BYTES >> 20} MiB, which is the limit."
                ) from None
            else:
                more = next(texts, None)
                text, at, is_all = text[at:] + (more or ""), 0, more is None
        else:
            yield line, found
            skip_to(end)


def _as_ad(found: dict[str, Any], source: str) -> bytes:
    schema = str(found.get("schema")).removesuffix(".0")  # some tools write every number with a point, or as text
    if schema.isdecimal():
        if int(schema) > SCHEMA:
            raise UserError(f"{source} holds records of schema {schema}. Upgrade condor-hooks to read them.")
        found = attributes_of_record(found)
    elif not any(name.lower() == "clusterid" for name in found):
        raise ValueError("it has no ClusterId")
    return as_ad({name: _unwrapped(value) for name, value in found.items()})


def _unwrapped(value: object) -> object:
    is_expression = isinstance(value, str) and value.startswith("/Expr(") and value.endswith(")/")
    return Expression(str(value)[6:-2]) if is_expression else value
