"""Where a command stands in a job's submit file. It only finds lines: what they mean is for HTCondor to say."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Mapping
from functools import lru_cache
from typing import NamedTuple

from ..dags.file import DagFile, Node, Place
from ..htcondor.bindings import htcondor
from ..system.files import end_of

_ASSIGNMENT = re.compile(r"^[ \t]*([+\w.]+)[ \t]*=((?:.*\\\r?\n)*.*)", re.MULTILINE)
_BRANCH = re.compile(r"^[ \t]*(if|include)\b", re.IGNORECASE | re.MULTILINE)


class Assignment(NamedTuple):
    name: str  # as it is spelled
    value: str
    place: Place


class SubmitFile:
    def __init__(self, path: str, text: str, lines_before: int = 0) -> None:
        """A description inside a DAG file has `lines_before` it."""
        self.path, self.text, self.lines_before = path, text, lines_before
        self.assignments: list[Assignment] = []
        line, counted = lines_before + 1, 0
        for found in _ASSIGNMENT.finditer(text):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            value = re.sub(r"\\\r?\n[ \t]*", "", found[2]).strip()
            self.assignments.append(Assignment(found[1], value, Place(path, line)))
        self._last = {_key(each.name): each for each in self.assignments}

    def find(self, command: str) -> Assignment | None:
        """The last line that sets it. RequestMemory and request_memory are one command."""
        return self._last.get(_key(command))

    def expanded(self, command: str, macros: Mapping[str, str], appended: Container[str] = ()) -> str | None:
        """None if that cannot be told without running the file, which may run programs."""
        if not (found := self.find(command)) or _BRANCH.search(self.text):
            return None
        values = {**macros, **{each.name: each.value for each in self.assignments}}
        values.update((name, value) for name, value in macros.items() if name in appended)
        values = {name: value for name, value in values.items() if not name.startswith("+")}
        try:
            return str(htcondor().Submit(values).expand(found.name))
        except Exception:  # its class differs between versions
            return None


@lru_cache(maxsize=1024)
def submit_file_at(path: str, uid: int) -> SubmitFile | None:
    text = end_of(path, uid)
    return SubmitFile(os.path.normpath(path), text) if text else None


def submit_file_of(node: Node, dag: DagFile, uid: int) -> SubmitFile | None:
    if inline := dag.descriptions.get(node.file):
        return SubmitFile(inline.place.file, inline.text, inline.place.line)
    return submit_file_at(node.path, uid)


def _key(command: str) -> str:
    return re.sub(r"^my\.", "+", command.lower()).replace("_", "")
