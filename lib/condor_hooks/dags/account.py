"""DAGMan's account of its latest run, from its .dagman.out.

Only there does it say how a node's scripts and retries ended. The file can have gigabytes, so the few lines that
matter are found by a word in each, and the rest is never looked at.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple

JOB, PRE, POST, SUBMIT = "job", "PRE", "POST", "submit"  # the parts of a node that can fail
_CHUNK, _CONTEXT, _HEADING, _ENDING = 1 << 22, 1 << 14, 1 << 17, 1 << 16  # bytes
_START = b"(CONDOR_DAGMAN) STARTING UP"
_WORDS = (b"failed", b"died on", b"Retrying node", b"POST ", b"ULOG_JOB_ABORTED")
_HOW = r"(?:failed with status (?P<status>-?\d+)|(?:failed with|died on) signal (?P<signal>\d+))"
_FAILURES = {
    JOB: re.compile(rf"Node (?P<node>\S+) job proc \((?P<cluster>\d+)\.[\d.]+\) {_HOW}"),
    PRE: re.compile(rf"PRE Script of (?:Job|[Nn]ode) (?P<node>\S+) {_HOW}"),
    POST: re.compile(rf"POST Script of (?:Job|[Nn]ode) (?P<node>\S+) {_HOW}"),
}
_REMOVAL = re.compile(r"ULOG_JOB_ABORTED for \w+ Node (\S+) \((\d+)\.")
_NOT_SUBMITTED = re.compile(r"(?:Job|Node) submit failed after")
_SUBMITTING = re.compile(r"Submitting \w+ Node (\S+) job.*")
_GOES_ON = re.compile(r"(Retrying node|Running POST script of Node) (\S+?)(?: \(|\.\.\.)")
_FORGIVEN = re.compile(r"POST Script of (?:Job|[Nn]ode) (\S+) completed successfully")
_TABLE = re.compile(r"Of (\d+) nodes total:\s*\n.*?(Done.*)\n.*\n(.*)\n")
_TIME = re.compile(r"^[\d/:.-]+ [\d/:.-]* ?(\(\w+:\d+\) )*", re.MULTILINE)
_NO_COMPLAINT = re.compile(r"Submit warning|was unused by|Submitting|ULOG_SUBMIT_FAILURE|submit attempt failed|^\W*$")
_RESTART = 3  # the exit status with which DAGMan asks to be run again


class Failure(NamedTuple):
    part: str
    how: str = ""  # such as "exited with status 3"
    cluster: int | None = None  # of the node's job, if that failed
    words: tuple[str, ...] = ()  # DAGMan's, or condor_submit's


@dataclass
class Account:
    arguments: list[str] = field(default_factory=list)
    workflow: dict[str, str] = field(default_factory=dict)  # its batch-id, batch-name and accounting_group
    first_cluster: int | None = None  # of the outermost DAGMan that began what this run goes on with
    is_rescue: bool = False
    counts: dict[str, int] = field(default_factory=dict)  # by DAGMan's names for them: Done, Queued, Failed and so on
    total: int | None = None
    status: str = "OK"  # or ERROR, NODE_FAILED, ABORT, RM, CYCLE or HALTED
    exit_status: int | None = None
    parse_error: tuple[str, ...] = ()
    last_errors: tuple[str, ...] = ()
    failures: dict[str, Failure] = field(default_factory=dict)  # of the nodes that have failed for good
    retried: set[str] = field(default_factory=set)
    past_clusters: set[int] = field(default_factory=set)  # all in which a job has failed
    forgiven: set[int] = field(default_factory=set)  # clusters that failed, and whose POST script succeeded

    def option(self, name: str) -> list[str]:
        """The values that follow it among DAGMan's arguments."""
        return [value for word, value in zip(self.arguments, self.arguments[1:]) if word.lower() == name.lower()]


def read_account(file: IO[bytes]) -> Account | None:
    starts = [offset + place for offset, text, begin in _chunks(file, 0) for place in _places(text, begin, _START)]
    if not starts:
        return None
    account = Account()
    for start, end in zip(starts, [*starts[1:], starts[-1] + _HEADING]):
        account = _begun(_text_at(file, start, min(end - start, _HEADING)), account)
    _follow_nodes(account, file, starts[-1])
    _note_ending(account, _text_at(file, max(file.seek(0, 2) - _ENDING, starts[-1]), _ENDING))
    return account


def _begun(heading: str, earlier: Account) -> Account:
    account = Account(re.findall(r'argv\[\d+\] == "(.*)"', heading))
    account.workflow = dict(re.findall(r"Workflow ([\w-]+): <(.+)>", heading))
    account.is_rescue = bool(re.search(r"Found rescue DAG|Rescue DAG number specified|USING RESCUE DAG", heading))
    if account.is_rescue or re.search(r"Lock file .* detected|RECOVERY mode", heading):
        account.first_cluster = earlier.first_cluster
    if not account.first_cluster and (batch := re.fullmatch(r"(\d+)\.0", account.workflow.get("batch-id", ""))):
        account.first_cluster = int(batch[1])
    return account


def _follow_nodes(account: Account, file: IO[bytes], start: int) -> None:
    failed_jobs: dict[str, int] = {}  # each node's cluster, in its latest try
    for _, text, begin in _chunks(file, start):
        lines = {text.rfind(b"\n", 0, place) + 1 for word in _WORDS for place in _places(text, begin, word)}
        table = text.rfind(b" nodes total:")
        for place in sorted([*lines, table] if table >= 0 else lines):
            if place == table:
                _note_table(account, text[max(table - 200, 0) : table + 400].decode("latin-1"), table >= begin)
            else:
                _note_line(account, text, place, failed_jobs)


def _note_line(account: Account, text: bytes, place: int, failed_jobs: dict[str, int]) -> None:
    line = text[place : text.find(b"\n", place)].decode("utf-8", "replace")
    if found := _GOES_ON.search(line):
        account.failures.pop(found[2], None)
        if found[1] == "Retrying node":
            account.retried.add(found[2])
            failed_jobs.pop(found[2], None)
    elif found := _FORGIVEN.search(line):
        if found[1] in failed_jobs:
            account.forgiven.add(failed_jobs.pop(found[1]))
    elif found := _REMOVAL.search(line):
        # DAGMan itself removes the other jobs of a node that has failed, and may have begun a retry by then.
        if found[1] not in failed_jobs and int(found[2]) not in account.past_clusters:
            failed_jobs[found[1]] = int(found[2])
            account.failures[found[1]] = Failure(JOB, "was removed", int(found[2]))
    elif _NOT_SUBMITTED.search(line):
        *earlier, complaint = _SUBMITTING.split(_before(text, place))
        if earlier:
            account.failures[earlier[-1]] = Failure(SUBMIT, words=_plain(complaint))
    else:
        _note_failure(account, line, text, place, failed_jobs)


def _note_failure(account: Account, line: str, text: bytes, place: int, failed_jobs: dict[str, int]) -> None:
    for part, wording in _FAILURES.items():
        if found := wording.search(line):
            node = found["node"]
            if part == JOB:
                failed_jobs[node] = int(found["cluster"])
                account.past_clusters.add(failed_jobs[node])
            how = f"died of signal {found['signal']}" if found["signal"] else f"exited with status {found['status']}"
            if part != JOB and f"Failed to execute {part} for Node {node}\n" in _before(text, place, 1000):
                how = "could not be started"
            account.failures[node] = Failure(part, how, failed_jobs.get(node))


def _note_table(account: Account, text: str, is_new: bool) -> None:
    if not (table := _TABLE.search(text)):  # it is still being written
        return
    names = table[2].split()
    numbers = table[3].split()[-len(names) :]
    if not all(map(str.isdecimal, numbers)):
        return
    account.total, account.counts = int(table[1]), dict(zip(names, map(int, numbers)))
    if status := re.search(r"\(DAG_STATUS_(\w+)\)", text):
        account.status = status[1]
    if is_new and not account.counts.get("Failed") and account.status == "OK":  # as where a node tolerates failures
        account.failures.clear()


def _note_ending(account: Account, ending: str) -> None:
    found = re.search(r"\(condor_DAGMAN\) pid \d+ EXITING WITH STATUS (\d+)", ending)
    account.exit_status = int(found[1]) if found and int(found[1]) != _RESTART else None
    if "Failed to parse" in ending:
        said = re.split(r"Removing any/all|Failed to parse", re.split(r"Parsing .* \.\.\.\n", ending)[-1])[0]
        account.parse_error = _plain(said) or ("It gives no reason.",)
    if "a cycle exists" in ending:
        account.status = "CYCLE"
    account.last_errors = _plain("\n".join(re.findall(r"^.*ERROR(?!: the following)\b.*", ending, re.MULTILINE)))[-3:]


def _plain(text: str) -> tuple[str, ...]:
    lines = (line.strip() for line in _TIME.sub("", text).splitlines())
    return tuple(line for line in lines if not _NO_COMPLAINT.search(line))[:6]


def _before(text: bytes, place: int, size: int = _CONTEXT) -> str:
    return text[max(place - size, 0) : place].decode("utf-8", "replace")


def _text_at(file: IO[bytes], start: int, size: int) -> str:
    file.seek(start)
    return file.read(size).decode("utf-8", "replace")


def _chunks(file: IO[bytes], start: int) -> Iterator[tuple[int, bytes, int]]:
    """Whole lines, with their offset in the file. Those before the second number came with the last chunk too."""
    file.seek(start)
    earlier = b""
    while new := file.read(_CHUNK) + file.readline(_CHUNK):
        text = earlier + new
        yield file.tell() - len(text), text, len(earlier)
        earlier = text[-_CONTEXT:]


def _places(text: bytes, begin: int, word: bytes) -> Iterator[int]:
    place = text.find(word, begin)
    while place >= 0:
        yield place
        place = text.find(word, place + 1)
