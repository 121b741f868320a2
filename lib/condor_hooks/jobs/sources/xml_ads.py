"""`condor_history -xml` and `condor_q -xml`."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from ...classads import Expression, parse_value
from ...classads.printing import MAX_DEPTH
from ..problems import Problems
from .old_syntax import as_ad


def xml_as_ads(chunks: Iterator[bytes], name: str, problems: Problems) -> Iterator[bytes]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    depth = 0
    try:
        for chunk in chunks:
            parser.feed(chunk.decode("utf-8", "replace"))
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, Element)
                depth += (element.tag == "c") * (1 if event == "start" else -1)
                if element.tag == "c" and not depth:
                    try:
                        yield as_ad(_attributes(element, 0))
                    except ValueError as error:
                        problems.add(name, None, f"an ad is left out: {error}")
                    element.clear()
        parser.close()
    except ParseError as error:
        problems.add(name, error.position[0], f"the XML is damaged or cut off, and the rest is left out ({error})")


def _attributes(ad: Element, depth: int) -> dict[str, object]:
    return {attribute.get("n", ""): _value(attribute[0], depth) for attribute in ad if len(attribute)}


def _value(element: Element, depth: int) -> object:
    if depth > MAX_DEPTH:
        raise ValueError(f"it has over {MAX_DEPTH} lists or ads inside one another, which is the limit")
    text = element.text or ""
    if element.tag in ("i", "r"):
        return parse_value(text.encode())
    if element.tag == "l":
        return [_value(item, depth + 1) for item in element]
    if element.tag == "c":
        return _attributes(element, depth + 1)
    return {"s": text, "b": element.get("v") == "t", "e": Expression(text)}.get(element.tag)
