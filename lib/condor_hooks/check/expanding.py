"""Has condor_submit make the jobs' ads, in a dry run."""

from __future__ import annotations

import os
import pwd
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..carrying import IS_A_DRY_RUN
from ..dags.file import Place
from ..diagnosis.submit_file import SubmitFile
from ..htcondor.site import as_user
from ..system.errors import UserError

MOST_JOBS = 500_000  # of one submit file
_PATIENCE = 300  # seconds, as the file may run programs
_ATTRIBUTE = re.compile(r"(\w+) ?= ?(.*)")
_ALWAYS = ("max_materialize =", "max_idle =", "materialize_max_idle =")  # a factory would give only its cluster's ad
# Spaces and commas part an item's values, so those within a value are written as macros.
_NOTHING = "$(CondorHooksNothing)"
_IN_AN_ITEM = str.maketrans({",": "$(CondorHooksComma)", **{space: f"{_NOTHING}{space}{_NOTHING}" for space in " \t"}})
_NO_EXECUTABLE = re.compile(r"Executable file .* does not exist|Can't access executable")
_PLAIN_QUEUE = re.compile(r"^[ \t]*queue(?:[ \t]+(\d{1,6}))?\s*\Z", re.IGNORECASE | re.MULTILINE)
_DIFFERS_BY_ITEM = re.compile(
    r"^[ \t]*(if|include|use|queue)\b|\((Process|ProcId|Cluster|ClusterId|Row)\b", re.I | re.M
)
_MACRO = re.compile(r"(?<!\$)\$\(([A-Za-z_]\w*)\)")
_UNDEFINED, _PROBE = "CondorHooksUndefined", "CondorHooksMacro"


class Node(NamedTuple):
    name: str  # with the sub-DAGs that lead to it
    macros: Mapping[str, str]
    appended: frozenset[str]  # those of its macros that come after the file's own lines


class Job(NamedTuple):
    """Values are as they are written, by their names in lower case."""

    of_cluster: dict[str, str]
    own: dict[str, str]
    node: str | None

    def text(self, name: str) -> str | None:
        return self.own.get(name) or self.of_cluster.get(name)

    def string(self, name: str) -> str | None:
        text = self.text(name)
        return text[1:-1].replace('\\"', '"') if text and len(text) > 1 and text[0] == text[-1] == '"' else None

    @property
    def ad(self) -> dict[str, str]:
        return {**self.of_cluster, **self.own}


@dataclass
class Submission:
    """One run of condor_submit: a submit file, for itself or for some of a DAG's nodes."""

    file: SubmitFile
    folder: str
    uid: int
    options: Sequence[str] = ()
    nodes: list[Node] = field(default_factory=list)
    is_inline: bool = False
    may_be_made: bool = False  # an earlier node or a PRE script may make the files that it needs

    jobs: list[Job] = field(default_factory=list)
    complaint: str = ""  # with which condor_submit refuses it
    unused: list[str] = field(default_factory=list)
    undefined: list[str] = field(default_factory=list)
    lacks_executable: bool = False

    def place_of(self, *commands: str) -> Place:
        """Of the first of these that the file has."""
        return next((found.place for found in map(self.file.find, commands) if found), Place(self.file.path, 0))


def can_take_many_nodes(file: SubmitFile) -> bool:
    """Whether one run with an item for each node gives what a run for each would."""
    return not _DIFFERS_BY_ITEM.search(_for_items(_PLAIN_QUEUE.sub("", file.text), file.path))


def expand(submission: Submission) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, submission.uid if os.geteuid() == 0 else -1, -1)
        in_doubt = _macros_in_doubt(submission)
        probes = [f'MY.{_PROBE}{number} = "$({name}:{_UNDEFINED})"' for number, name in enumerate(in_doubt)]
        before, after = _arguments(submission, folder)
        done = _dry_run(submission, [*before, *_appended(*_ALWAYS, *probes), *after])
        if _NO_EXECUTABLE.search(done.stderr):  # we say that ourselves, and go on to the other mistakes
            submission.lacks_executable = True
            done = _dry_run(submission, [*before, *_appended(*_ALWAYS, *probes, "transfer_executable = false"), *after])
        said = re.sub(rf"{re.escape(folder)}/job\.sub", lambda _: submission.file.path, done.stderr)
    submission.jobs = list(_jobs_in(done.stdout, submission))
    submission.unused = re.findall(r"WARNING: the line '([+\w.]+) ?=.*' was unused", said)
    if done.returncode or "no jobs queued" in said:
        submission.complaint = said[max(said.find("ERROR"), 0) :].strip() or f"It ended with status {done.returncode}."
    elif submission.jobs:
        last = submission.jobs[-1]
        values = (last.string(f"{_PROBE.lower()}{number}") for number in range(len(in_doubt)))
        submission.undefined = [name for name, value in zip(in_doubt, values) if value == _UNDEFINED]


def _arguments(submission: Submission, folder: str) -> tuple[list[str], list[str]]:
    """Those before our own -append lines, and those that must come last."""
    file, nodes = submission.file, submission.nodes
    if len(nodes) > 1:
        names = list(nodes[0].macros)
        with open(f"{folder}/items", "w", errors="surrogateescape") as items:
            for node in nodes:
                print(*(node.macros[name].translate(_IN_AN_ITEM) or _NOTHING for name in names), file=items)
        macros = {name: f"$(CondorHooksItem{number})" for number, name in enumerate(names)}
        variables = ",".join(value[2:-1] for value in macros.values())
        macros["CondorHooksComma"] = ","
        text = _for_items(_PLAIN_QUEUE.sub("", file.text), file.path)
        last = ["-queue", f"{_jobs_of_a_node(file)} {variables} from {folder}/items"]
    else:
        macros, text, last = dict(nodes[0].macros) if nodes else {}, file.text, []
        if submission.is_inline and not re.search(r"^[ \t]*queue\b", text, re.IGNORECASE | re.MULTILINE):
            last = ["-queue", "1"]
    path = file.path
    if len(nodes) > 1 or submission.is_inline:
        with open(path := f"{folder}/job.sub", "w", errors="surrogateescape") as copy:
            copy.write(f"{text}\n")
    appended = nodes[0].appended if nodes else ()
    words = [f"{name.replace('+', 'MY.')}={value}" for name, value in macros.items() if name not in appended]
    words += _appended(*(f"{name} = {value}" for name, value in macros.items() if name in appended))
    return [*words, *submission.options], ["-file", path, *last]


def _for_items(text: str, path: str) -> str:
    """Each node is a cluster of its own, and here they are the items of one."""
    text = re.sub(r"(?i)\$\((Process|ProcId)\)", "$(Step)", text)
    return re.sub(r"(?i)\$\((Cluster|ClusterId)\)", "1$(ItemIndex)", text).replace("$(SUBMIT_FILE)", path)


def _jobs_of_a_node(file: SubmitFile) -> int:
    found = _PLAIN_QUEUE.search(file.text)
    return int(found[1] or 1) if found else 1


def _appended(*lines: str) -> list[str]:
    return [word for line in lines for word in ("-append", line)]


def _macros_in_doubt(submission: Submission) -> list[str]:
    """Those that nothing in sight sets. One that is set to nothing, or that an `if` asks about, is meant to be so."""
    file = submission.file
    others = re.findall(r"^[ \t]*(?:queue|if|elif)\b.*", file.text, re.IGNORECASE | re.MULTILINE)
    given = [*others, *submission.options, *(name for node in submission.nodes[:1] for name in node.macros)]
    known = {word.lower() for word in re.findall(r"\w+", " ".join(given))}
    used = dict.fromkeys(name for assignment in file.assignments for name in _MACRO.findall(assignment.value))
    own = {"process", "procid", "cluster", "clusterid", "dollar", "node", "item", "step", "row", "itemindex"}
    return [name for name in used if name.lower() not in known | own and not file.find(name)][:50]


def _dry_run(submission: Submission, words: list[str]) -> subprocess.CompletedProcess[str]:
    """A submit file can run programs, so root has it read as its owner."""
    environment = {**os.environ, "_CONDOR_SUBMIT_FACTORY_JOBS_BY_DEFAULT": "false", IS_A_DRY_RUN: "true"}
    rights = as_user(pwd.getpwuid(submission.uid).pw_name) if os.geteuid() == 0 else {}
    try:
        return subprocess.run(
            # Windows line ends are for us to explain.
            ["condor_submit", "-dry-run", "-", "-allow-crlf-script", "-maxjobs", str(MOST_JOBS), *words],
            cwd=submission.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=_PATIENCE,
            check=False,
            **rights,
        )
    except subprocess.TimeoutExpired as error:
        raise UserError(f"condor_submit did not get through {submission.file.path} in {_PATIENCE} s.") from error


def _jobs_in(printed: str, submission: Submission) -> Iterator[Job]:
    """A cluster's first job is printed whole, and the others as far as they differ. A dot follows each."""
    nodes, count = submission.nodes, 0
    of_a_node = _jobs_of_a_node(submission.file) if len(nodes) > 1 else MOST_JOBS + 1
    of_cluster: dict[str, str] = {}
    for text in re.split(r"^\.$", printed, flags=re.MULTILINE):
        own = {found[1].lower(): found[2] for found in map(_ATTRIBUTE.fullmatch, text.split("\n")) if found}
        if "clusterid" in own:
            of_cluster, own = own, {}
        elif not own:
            continue
        yield Job(of_cluster, own, nodes[count // of_a_node].name if nodes else None)
        count += 1
