"""The nodes of a DAG file, and which wait for which. Only DAGMan knows its nodes that have no job yet."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..files import open_regular

_MOST_NESTED, _MOST_FILES, _LONGEST_LINE = 10, 10_000, 1 << 24


@dataclass
class DagFile:
    owner: str | None
    submit_files: dict[str, str] = field(default_factory=dict)  # by node
    without_job: set[str] = field(default_factory=set)  # nodes that are done already, or do nothing
    edges: list[tuple[list[str], list[str]]] = field(default_factory=list)  # parents, and their children
    splices: dict[str, list[str]] = field(default_factory=dict)
    files_read: int = 0


def read_dag(path: str, folder: str, owner: str | None) -> DagFile | None:
    """None if it cannot be read. `folder` is where DAGMan runs."""
    dag = DagFile(owner)
    try:
        _read_into(dag, path, folder, "", 0)
        for rescue in sorted(glob.glob(f"{glob.escape(os.path.join(folder, path))}.rescue[0-9][0-9][0-9]"))[-1:]:
            _read_into(dag, rescue, folder, "", 0)
    except OSError:
        return None
    dag.edges = [(_nodes(dag, parents), _nodes(dag, children)) for parents, children in dag.edges]
    return dag


def _read_into(dag: DagFile, path: str, folder: str, prefix: str, depth: int) -> None:
    dag.files_read += 1
    if depth > _MOST_NESTED or dag.files_read > _MOST_FILES:
        raise OSError("its files include one another")
    for line in _lines(os.path.join(folder, path), dag.owner):
        command = line[0].upper()
        words = line[2:] if command == "SUBDAG" else line[1:]  # EXTERNAL follows SUBDAG
        options = [word.upper() for word in words]
        if command in ("JOB", "NODE", "FINAL", "SUBDAG") and len(words) > 1:
            dag.submit_files[prefix + words[0]] = words[1]
            if "DONE" in options[2:] or "NOOP" in options[2:]:
                dag.without_job.add(prefix + words[0])
        elif command == "DONE" and words:
            dag.without_job.add(prefix + words[0])
        elif command == "PARENT" and "CHILD" in options:
            names, cut = [prefix + word for word in words], options.index("CHILD")
            dag.edges.append((names[:cut], names[cut + 1 :]))
        elif command == "INCLUDE" and words:
            _read_into(dag, words[0], folder, prefix, depth + 1)
        elif command == "SPLICE" and len(words) > 1:
            inner = os.path.join(folder, words[3]) if options[2:3] == ["DIR"] and len(words) > 3 else folder
            before = len(dag.submit_files)
            _read_into(dag, words[1], inner, f"{prefix}{words[0]}+", depth + 1)
            dag.splices[prefix + words[0]] = list(dag.submit_files)[before:]


def _lines(path: str, owner: str | None) -> Iterator[list[str]]:
    with open_regular(path, owner) as file:
        begun = ""
        while line := file.readline(_LONGEST_LINE):
            text = begun + line.decode("utf-8", "replace").strip()
            begun = text[:-1] if text.endswith("\\") else ""
            if text and not begun and not text.startswith("#"):
                yield [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', text)]


def _nodes(dag: DagFile, names: list[str]) -> list[str]:
    return [node for name in names for node in dag.splices.get(name, (name,))]
