"""A DAG file: its nodes, which wait for which, and the mistakes for which DAGMan would refuse it."""

from __future__ import annotations

import difflib
import os
import re
import sys
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..system.files import open_regular
from ..text import short_path

ALL_NODES = "ALL_NODES"
_OF_A_NODE = ("JOB", "NODE", "FINAL", "PROVISIONER", "SERVICE", "SUBDAG")
_STRUCTURE = frozenset((*_OF_A_NODE, "PARENT", "WEAK", "SPLICE", "INCLUDE", "DONE", "SUBMIT-DESCRIPTION"))
_ABOUT_A_NODE = frozenset(("RETRY", "ABORT-DAG-ON", "VARS", "PRIORITY", "CATEGORY", "PRE-SKIP", "TOLERANCE"))
_COMMANDS = frozenset(
    (
        *(*_STRUCTURE, *_ABOUT_A_NODE, "SCRIPT", "MAXJOBS", "CONFIG", "DOT", "NODE-STATUS-FILE", "JOBSTATE-LOG"),
        *("SAVE-POINT-FILE", "SET-JOB-ATTR", "ENV", "REJECT", "CONNECT", "PIN-IN", "PIN-OUT", "DATA"),
    )
)
_MOST_NESTED, _MOST_FILES, _LONGEST_LINE, _MOST_MISTAKES = 10, 10_000, 1 << 24, 100
_NONE: frozenset[str] = frozenset()
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_VARIABLE = re.compile(r'([+\w.]+)\s*=\s*"((?:[^"\\]|\\.)*)"')
_SCRIPT = re.compile(
    r"(?:DEFER\s+\S+\s+\S+\s+)?(?:DEBUG\s+(\S+)\s+\S+\s+)?(?:DEFER\s+\S+\s+\S+\s+)?(PRE|POST|HOLD)\s+(\S+)\s+(.+)",
    re.IGNORECASE,
)


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{short_path(self.file)}, line {self.line}"


class Line(NamedTuple):
    command: str  # in upper case, and with - for _
    rest: str
    place: Place
    folder: str  # in which its file names count
    prefix: str  # of the names in a splice
    description: str | None  # the submit description that follows it

    @property
    def words(self) -> list[str]:
        if '"' not in self.rest:
            return self.rest.split()
        return [quoted or plain for quoted, plain in _WORD.findall(self.rest)]


class Mistake(NamedTuple):
    place: Place
    what: str


class Description(NamedTuple):
    """A submit description that stands in the DAG file, below `place`."""

    place: Place
    text: str


class Script(NamedTuple):
    command: str
    debug_file: str | None  # in which DAGMan keeps what it prints
    line: Line


class Node:
    """A DAG may have hundreds of thousands, so it is kept small."""

    __slots__ = ("children", "file", "folder", "kind", "name", "place")

    def __init__(self, name: str, kind: str, file: str, folder: str, place: Place) -> None:
        self.name = name
        self.kind = kind  # the command that made it. A JOINT is ours, and stands between many parents and many children
        self.file = file  # its submit file or its DAG file, as it is written
        self.folder = folder
        self.place = place
        self.children: list[Node] = []

    @property
    def path(self) -> str:
        return os.path.normpath(os.path.join(self.folder, self.file))


@dataclass
class Details:
    """What is needed of only a few nodes. `ALL_NODES` is a name like any other here."""

    variables: dict[str, dict[str, str]] = field(default_factory=dict)
    scripts: dict[tuple[str, str], Script] = field(default_factory=dict)  # by node, and PRE, POST or HOLD
    appended: dict[str, frozenset[str]] = field(default_factory=dict)  # those variables that override a file's own

    def appended_of(self, node: str) -> frozenset[str]:
        return self.appended.get(_all_beside(node), _NONE) | self.appended.get(node, _NONE) if self.appended else _NONE

    def variables_of(self, node: str) -> dict[str, str]:
        return {**self.variables.get(_all_beside(node), {}), **self.variables.get(node, {})}

    def script_of(self, node: str, kind: str) -> Script | None:
        return self.scripts.get((node, kind)) or self.scripts.get((_all_beside(node), kind))


class DagFile:
    """`folder` is where DAGMan runs, and `uid` is whose rights the files are read with."""

    def __init__(self, path: str, folder: str, uid: int) -> None:
        self.nodes: dict[str, Node] = {}
        self.without_job: set[str] = set()  # nodes that are done already, or do nothing
        self.descriptions: dict[str, Description] = {}  # by the name that a node has for its file
        self.mistakes: list[Mistake] = []
        self._start = path, folder
        self._uid = uid
        self._splices: set[str] = set()
        # A node may be named before the line that makes it.
        too_early = [line for line in self._lines() if not self._take(line)]
        for line in too_early:
            self._take_last(line)

    def details(self, nodes: Container[str] | None = None) -> Details:
        """Of these nodes, or of all. The files are read again for it."""
        details = Details()
        for line in self._lines(("VARS", "SCRIPT")):
            script = _SCRIPT.fullmatch(line.rest) if line.command == "SCRIPT" else None
            name = script[3] if script else next(iter(line.rest.split(None, 1)), "")
            name = line.prefix + (ALL_NODES if name.upper() == ALL_NODES else name)
            if nodes is not None and name not in nodes and not name.endswith(ALL_NODES):
                continue
            if script:
                details.scripts[name, script[2].upper()] = Script(script[4], script[1], line)
            elif line.command == "VARS":
                pairs = {key: _unescaped(value) for key, value in _VARIABLE.findall(line.rest)}
                details.variables.setdefault(name, {}).update(pairs)
                if line.rest.upper().split(None, 2)[1:2] == ["APPEND"]:
                    details.appended[name] = details.appended.get(name, _NONE).union(pairs)
        return details

    def descendants(self, names: Iterable[str], depth: int = sys.maxsize) -> set[str]:
        seen: set[Node] = set()
        pending = [(self.nodes[name], depth) for name in names if name in self.nodes]
        while pending:
            node, left = pending.pop()
            for child in node.children if left or node.kind == "JOINT" else ():
                if child not in seen:
                    seen.add(child)
                    pending.append((child, left if node.kind == "JOINT" else left - 1))
        return {node.name for node in seen if node.kind != "JOINT"}

    def cycle(self) -> list[Node]:
        """Nodes of which each waits for the one before it, and the first for the last. Empty if there are none."""
        finished: set[Node] = set()
        for start in self.nodes.values():
            path = {start: iter(start.children)}
            while path and start not in finished:
                node = next(reversed(path))
                child = next(path[node], None)
                if child is None:
                    finished.add(node)
                    del path[node]
                elif child in path:
                    around = list(path)
                    return [each for each in around[around.index(child) :] if each.kind != "JOINT"]
                elif child not in finished:
                    path[child] = iter(child.children)
        return []

    def _take(self, line: Line) -> bool:
        """False if it names something that is not known yet."""
        if line.command in _ABOUT_A_NODE:
            return line.prefix + next(iter(line.rest.split(None, 1)), "") in self.nodes
        if line.command not in _COMMANDS:
            near = difflib.get_close_matches(line.command[:40], _COMMANDS, 1)
            hint = f". Did you mean {near[0]}?" if near else ""
            self._note(line.place, f"{line.command[:40]!r} is no command of DAGMan's{hint}")
        elif line.command in _OF_A_NODE:
            self._add_node(line)
        elif line.command in ("PARENT", "WEAK"):
            return self._add_edges(line, is_last_try=False)
        elif line.command == "SUBMIT-DESCRIPTION" and line.description is not None:
            self.descriptions[line.words[0]] = Description(line.place, line.description)
        elif line.command == "SPLICE":
            self._splices.update(line.prefix + name for name in line.words[:1])
        return line.command not in ("SCRIPT", "DONE")

    def _take_last(self, line: Line) -> None:
        if line.command in ("PARENT", "WEAK"):
            self._add_edges(line, is_last_try=True)
            return
        script = _SCRIPT.fullmatch(line.rest) if line.command == "SCRIPT" else None
        if line.command == "SCRIPT" and not script:
            self._note(line.place, "SCRIPT needs PRE, POST or HOLD, a node and a program")
            return
        name = script[3] if script else next(iter(line.words), "")
        if line.command == "DONE":
            self.without_job.add(line.prefix + name)
        elif name.upper() != ALL_NODES:
            self._nodes_named(name, line)

    def _add_node(self, line: Line) -> None:
        words = line.words[line.command == "SUBDAG" :]  # EXTERNAL follows SUBDAG
        if len(words) < 2:
            self._note(line.place, f"{line.command} needs a name and a file")
            return
        name, file, options = line.prefix + words[0], words[1], [word.upper() for word in words[2:]]
        if name in self.nodes:
            self._note(line.place, f"there is a node {name} already, in {self.nodes[name].place}")
            return
        if line.description is not None:
            file = name
            self.descriptions[name] = Description(line.place, line.description)
        if "NOOP" in options or "DONE" in options:
            self.without_job.add(name)
        self.nodes[name] = Node(name, sys.intern(line.command), file, _folder_of(line, words), line.place)

    def _add_edges(self, line: Line, is_last_try: bool) -> bool:
        words = line.words[line.command == "WEAK" :]
        cut = next((place for place, word in enumerate(words) if len(word) == 5 and word.upper() == "CHILD"), 0)
        if not 0 < cut < len(words) - 1:
            self._note(line.place, "PARENT needs nodes, then CHILD, and more nodes")
            return True
        if is_last_try:
            parents = [node for word in words[:cut] for node in self._nodes_named(word, line)]
            children = [node for word in words[cut + 1 :] for node in self._nodes_named(word, line)]
        else:
            try:
                parents = [self.nodes[line.prefix + word] for word in words[:cut]]
                children = [self.nodes[line.prefix + word] for word in words[cut + 1 :]]
            except KeyError:
                return False
        if line.command == "WEAK":  # such a child runs even if its parent fails
            return True
        if len(parents) > 1 and len(children) > 1:
            joint = Node("", "JOINT", "", "", line.place)
            joint.children, children = children, [joint]
        for parent in parents:
            parent.children += children
        return True

    def _nodes_named(self, word: str, line: Line) -> list[Node]:
        name = line.prefix + word
        if name in self.nodes:
            return [self.nodes[name]]
        if name in self._splices:
            return [node for node in self.nodes.values() if node.name.startswith(f"{name}+")]
        self._note(line.place, f"{line.command} names {name!r}, and there is no such node")
        return []

    def _note(self, place: Place, what: str) -> None:
        if len(self.mistakes) < _MOST_MISTAKES and Mistake(place, what) not in self.mistakes:
            self.mistakes.append(Mistake(place, what))

    def _lines(self, only: Container[str] | None = None) -> Iterator[Line]:
        """Through the files that it includes and splices."""
        path, folder = self._start
        pending = [(path, folder, "", 0, Place(path, 0))]
        for path, folder, prefix, depth, named_at in pending:
            if depth > _MOST_NESTED or len(pending) > _MOST_FILES:
                self._note(named_at, "the DAG's files include one another")
                return
            try:
                for line in _lines_of(os.path.join(folder, path), folder, prefix, self._uid):
                    if line.command == "INCLUDE" and line.words:
                        pending.append((line.words[0], folder, prefix, depth + 1, line.place))
                    elif line.command == "SPLICE" and len(words := line.words) > 1:
                        inner = f"{prefix}{words[0]}+"
                        pending.append((words[1], _folder_of(line, words), inner, depth + 1, line.place))
                    if only is None or line.command in only:
                        yield line
            except OSError as error:
                self._note(named_at, f"{path} cannot be read ({error.strerror})")


def _lines_of(path: str, folder: str, prefix: str, uid: int) -> Iterator[Line]:
    path = os.path.normpath(path)
    with open_regular(path, uid) as file:
        texts = (data.decode("utf-8", "replace").strip() for data in iter(lambda: file.readline(_LONGEST_LINE), b""))
        numbered = enumerate(texts, 1)
        for number, first in numbered:
            if not first or first[0] == "#":
                continue
            text = first
            while text.endswith("\\"):
                text = text[:-1] + next((more for _, more in numbered if not more.startswith("#")), "")
            command, *rest = text.split(None, 1) or [""]
            command = command.upper().replace("_", "-")
            description = None
            if (text[-1:] == "{" or " @=" in text) and (command in _OF_A_NODE or command == "SUBMIT-DESCRIPTION"):
                description, after = _description(text, numbered)
                rest = [f"{rest[0]} {after}"]
            yield Line(command, "".join(rest), Place(path, number), folder, prefix, description)


def _description(opening: str, numbered: Iterator[tuple[int, str]]) -> tuple[str, str]:
    """The lines up to the closing } or @TAG, and what follows that."""
    closing = "}" if opening.endswith("{") else f"@{opening.rpartition('@=')[2]}"
    lines: list[str] = []
    for _, text in numbered:
        if text.split(None, 1)[:1] == [closing]:
            return "\n".join(lines), text[len(closing) :]
        lines.append(text)
    return "\n".join(lines), ""


def _folder_of(line: Line, words: list[str]) -> str:
    for option, value in zip(words[2:], words[3:]):
        if option.upper() == "DIR":
            return sys.intern(os.path.join(line.folder, value))
    return line.folder


def _unescaped(value: str) -> str:
    return re.sub(r'\\([\\"])', r"\1", value) if "\\" in value else value


def _all_beside(node: str) -> str:
    """ALL_NODES reaches only the nodes of its own splice."""
    return node[: node.rfind("+") + 1] + ALL_NODES
