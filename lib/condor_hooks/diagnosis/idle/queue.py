"""The idle jobs, in groups that look the same to a slot. Each job costs little more than its id."""

from __future__ import annotations

import re
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from ... import selection
from ...classads.expressions import references
from ...pool.ads import AdText, ad_text
from ...pool.evaluator import Clause
from ...pool.match import Pool
from ...selection import Selection
from ...sizing.run import JobId
from ..remedy import LivePool
from ..site_causes import SiteCause

# These differ from job to job, and so stay out of a group's ad unless a match depends on them.
_OF_ONE_JOB = (
    *("ClusterId", "ProcId", "EnteredCurrentStatus", "JobCoolDownExpiration", "LastRejMatchTime"),
    *("LastRejMatchReason", "DAGManJobId", "DAGNodeName", "ServerTime"),
)
_OWN_LINE = re.compile(rb"\n(%s) = ([^\n]*)" % "|".join(_OF_ONE_JOB).encode(), re.IGNORECASE)
_PROCESS = re.compile(rb"\nProcId = (\d+)", re.IGNORECASE)
_OF_A_GROUP = (
    *("Requirements", "JobUniverse", "RequestMemory", "RequestCpus", "RequestDisk", "RequestGPUs", "RequireGPUs"),
    *("DeferralTime", "DeferralPrepTime", "DeferralWindow", "ScheddInterval", "FlockTo", "MinHosts"),
    *("FileSystemDomain", "AutoSizeFits", "AutoSizeReason", "AutoSizeOriginalMemory"),
    *("ConcurrencyLimits", "User", "AccountingGroup"),
)
_KEYWORDS = {"true", "false", "undefined", "error", "my", "target"}
_SAMPLE, _MOST_TWINS = 500, 10_000


@dataclass
class Group:
    ad: AdText
    is_cooling_down: bool
    jobs: list[JobId] = field(default_factory=list)
    since: float = float("inf")  # when the first of them became idle
    rejected_at: float = 0  # when the negotiator last turned one of them down, and why
    rejection: str = ""


class IdleQueue:
    def __init__(self, live: LivePool, causes: tuple[SiteCause, ...] = ()) -> None:
        self.causes = causes
        self.live, self._schedd = live, live.schedd
        self.groups: list[Group] = []
        self.nodes: dict[JobId, tuple[int, str]] = {}  # the idle DAG nodes, each with its DAG's cluster

    @property
    def pool(self) -> Pool | None:
        return self.live.pool

    def read(self, wanted: Selection) -> None:
        constraint = f"({wanted.constraint()}) && JobStatus == 1"
        if not list(self._schedd.printed_queue((), constraint, "-limit", "1")):
            return  # and the collector is spared
        asked = {*(name.lower() for name in _OF_A_GROUP), *self._names_used({})}
        asked |= {name for cause in self.causes for name in references(cause.expression)} - _KEYWORDS
        # A few jobs show what to ask for, so that the whole queue is seldom read twice.
        self._read_until_complete(asked, f"{constraint} && ProcId == 0", "-limit", str(_SAMPLE))
        self._read_until_complete(asked, constraint)
        if wanted.has_steps:
            ads = self._schedd.queue(selection.ATTRIBUTES, f"{constraint} && !({wanted.without_steps().constraint()})")
            self.leave_out({(int(ad["ClusterId"]), int(ad["ProcId"])) for ad in ads if not wanted.matches(ad)})

    def ids(self) -> set[JobId]:
        return {job for group in self.groups for job in group.jobs}

    def leave_out(self, jobs: Collection[JobId]) -> None:
        for group in self.groups if jobs else ():
            group.jobs = [job for job in group.jobs if job not in jobs]
        self.groups = [group for group in self.groups if group.jobs]

    def _names_used(self, ad: AdText) -> set[str]:
        return names_matched_on(ad, self.pool) if self.pool else set()

    def _read_until_complete(self, asked: set[str], *query: str) -> None:
        """`asked` grows by what the jobs turn out to use."""
        while True:
            self._read_groups(asked, *query)
            used = {name for group in self.groups for name in self._names_used(group.ad)}
            if used <= asked:
                return
            asked |= used

    def _read_groups(self, asked: set[str], constraint: str, *options: str) -> None:
        matched_on = [name.lower().encode() for name in _OF_ONE_JOB if name.lower() in asked]
        groups: dict[tuple[bytes, bool], Group] = {}
        # Most jobs of a cluster differ only in their ProcId. By all the rest, this has the group,
        # the cluster and its first job.
        twins: dict[tuple[bytes, bytes], tuple[Group, int, JobId]] = {}
        now = time.time()
        for text in self._schedd.printed_queue((*asked, *_OF_ONE_JOB), constraint, *options):
            before, process, after = _PROCESS.split(b"\n" + text, maxsplit=1)
            if twin := twins.get((before, after)):
                twin[0].jobs.append((twin[1], int(process)))
                if self.nodes and (node := self.nodes.get(twin[2])):
                    self.nodes[twin[1], int(process)] = node
                continue
            parts = _OWN_LINE.split(b"\n" + text.strip())
            own = dict(zip(map(bytes.lower, parts[1::3]), parts[2::3]))
            shared = b"".join([*parts[::3], *(b"\n%s = %s" % (name, own[name]) for name in matched_on if name in own)])
            key = shared, _number(own.get(b"jobcooldownexpiration")) >= now
            if (group := groups.get(key)) is None:
                group = groups[key] = Group(ad_text(shared), key[1])
            self._add(group, own)
            if "procid" not in asked and len(twins) < _MOST_TWINS:
                twins[before, after] = group, group.jobs[-1][0], group.jobs[-1]
        self.groups = list(groups.values())

    def _add(self, group: Group, own: dict[bytes, bytes]) -> None:
        group.jobs.append((int(own[b"clusterid"]), int(own[b"procid"])))
        since = _number(own.get(b"enteredcurrentstatus"))
        group.since = min(group.since, since or group.since)
        if b"lastrejmatchtime" in own and (rejected_at := _number(own[b"lastrejmatchtime"])) >= max(
            group.rejected_at, since
        ):
            group.rejected_at, group.rejection = rejected_at, _text(own.get(b"lastrejmatchreason", b""))
        if b"dagnodename" in own:
            self.nodes[group.jobs[-1]] = _number(own.get(b"dagmanjobid")), _text(own[b"dagnodename"])


def names_matched_on(ad: AdText, pool: Pool) -> set[str]:
    """Those of a job's attributes on which its match depends."""
    own = Clause("MY.Requirements + MY.RequestMemory + MY.RequestDisk + MY.RequestCpus + MY.DeferralTime", False)
    slots = Clause("MY.Requirements && MY.WithinResourceLimits", True)
    return {name for clause in (own, slots) for name in pool.evaluator.reach(clause, ad).job}


def _number(text: bytes | None) -> int:
    return int(text) if text and text.isdigit() else 0


def _text(literal: bytes) -> str:
    return literal[1:-1].decode("utf-8", "replace").strip()
