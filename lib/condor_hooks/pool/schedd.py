"""The one client of a schedd: its queue, its history and its own ad, and edits of its jobs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ..htcondor.site import Site, condor_tool, has_htcondor, tool_ads, tool_lines
from ..jobs.ad import PRINTED, Ad, Attributes
from ..jobs.problems import Problems
from ..jobs.read import read
from ..jobs.sources.finding import Source
from ..jobs.sources.tools import Projection, Tool
from ..system.errors import UserError
from .ads import AdText, ad_text, value_of

_SCHEDD_ATTRIBUTES = "Name,Machine,EffectiveFlockList,MaxJobsRunning"
_USUAL_HISTORY_LIMIT = 10_000  # HISTORY_HELPER_MAX_HISTORY
_LONGEST_ARGUMENT = 110_000  # an argument may have 128 KiB


class Refused(UserError):
    """The schedd would not make an edit or a release."""


class Schedd:
    def __init__(self, name: str | None = None, pool: str | None = None, problems: Problems | None = None) -> None:
        self._given_name = name
        self.pool_flags = ("-pool", pool) if pool else ()
        self.problems = problems or Problems()
        self._projections: dict[Attributes, Projection] = {}

    @cached_property
    def flags(self) -> tuple[str, ...]:
        """What makes a tool ask it."""
        return (*(("-name", self._name) if self._name else ()), *self.pool_flags)

    @cached_property
    def _name(self) -> str | None:
        """condor_q follows SCHEDD_HOST by itself, but condor_history would read this machine's file."""
        if self._given_name or not has_htcondor() or not (host := Site().get("SCHEDD_HOST")):
            return self._given_name
        own = Site().get("FULL_HOSTNAME")
        return None if host in (own, own.partition(".")[0]) else host

    @property
    def is_local(self) -> bool:
        return not self.flags

    def projection(self, attributes: Attributes) -> Projection:
        """It is kept, so that who asks again learns only once what the jobs' expressions use."""
        names = None if PRINTED in attributes.values else attributes.real_names
        return self._projections.setdefault(attributes, Projection(names))

    def queue(
        self, attributes: Attributes, constraint: str, *options: str, projection: Projection | None = None
    ) -> Iterator[Ad]:
        tool = Tool(self._condor_q(constraint, *options), projection or self.projection(attributes))
        return read([tool], attributes, self.problems)

    def printed_queue(self, names: Iterable[str] | None, constraint: str, *options: str) -> Iterator[bytes]:
        """Each ad's text, with nothing evaluated. With no names, all of it."""
        projection = Projection(names).arguments()
        return filter(bytes.strip, tool_ads(*self._condor_q(constraint, *options), "-long", *projection))

    def has_jobs(self, constraint: str) -> bool:
        return bool([*tool_lines(*self._condor_q(constraint, "-limit", "1"), "-af", "ClusterId")])

    def count(self, constraint: str) -> int:
        return sum(1 for _ in tool_lines(*self._condor_q(constraint), "-af", "ClusterId"))

    def sources(self, projection: Projection, constraint: str | None) -> list[Source]:
        """Its history, and for a constraint its queue. That comes first, so that a job which leaves it is not lost."""
        queue = [Tool(self._condor_q(constraint), projection, may_fail=True)] if constraint else []
        return [*queue, *self._history_sources(projection, constraint or "true", may_fail=False)]

    def history(self, attributes: Attributes, constraint: str) -> Iterator[Ad]:
        """Other jobs may be among them, as our own reader of the files is faster than any constraint."""
        sources = self._history_sources(self.projection(attributes), constraint, may_fail=True)
        return read(sources, attributes, self.problems)

    def history_since(
        self, job: tuple[int, int] | None, attributes: Attributes, constraint: str, *options: str
    ) -> Iterator[Ad]:
        """Newest first, back to that job, through rotated files too."""
        since = ("-since", f"ClusterId == {job[0]} && ProcId == {job[1]}") if job else ()
        command = ("condor_history", *self.flags, *options, "-constraint", constraint, *since)
        return read([Tool(command, self.projection(attributes))], attributes, self.problems)

    def last_in_history(self) -> tuple[int, int] | None:
        printed = tool_lines("condor_history", *self.flags, "-limit", "1", "-af", "ClusterId", "ProcId")
        words = b" ".join(printed).split()
        return (int(words[0]), int(words[1])) if len(words) == 2 and all(map(bytes.isdigit, words)) else None

    def edit(self, constraint: str, values: Mapping[str, str]) -> int:
        """In one transaction. Returns the number of jobs changed."""
        pairs = [f"{name}={text}" for name, text in values.items()]
        if max(map(len, (constraint, *pairs))) > _LONGEST_ARGUMENT:
            raise Refused("its expressions are too long for a command line")
        done = condor_tool("condor_qedit", *self.flags, "-constraint", constraint, *pairs)
        if not done.returncode:
            return min(map(int, re.findall(r"for (\d+) matching", done.stdout)), default=0)
        if self.has_jobs(constraint):  # it fails in the same words when no job matches
            raise Refused(" ".join((done.stderr or done.stdout).split())[:300])
        return 0

    def release(self, constraint: str, reason: str) -> None:
        """The constraint must take only held jobs."""
        done = condor_tool("condor_release", *self.flags, "-reason", reason, "-constraint", constraint)
        if self.has_jobs(constraint):  # its status does not tell a refusal from a job that has moved on
            raise Refused(" ".join((done.stderr or done.stdout).split())[:300] or "it is still held")

    def reschedule(self) -> None:
        condor_tool("condor_reschedule", *self.flags)

    def value(self, name: str) -> object:
        """From the schedd's own ad. None if the collector does not have that."""
        return value_of(name, self._ad)

    @cached_property
    def flocks_to(self) -> str:
        return str(self.value("EffectiveFlockList") or (Site().get("FLOCK_TO", "SCHEDD") if self.is_local else ""))

    @cached_property
    def _ad(self) -> AdText:
        query = ("condor_status", *self.pool_flags, "-schedd", "-long", "-attributes", _SCHEDD_ATTRIBUTES)
        try:
            ads = [ad_text(text) for text in tool_ads(*query)]
        except UserError:
            return {}
        attribute, wanted = ("Name", self._name) if self._name else ("Machine", Site().get("FULL_HOSTNAME"))
        ours = [ad for ad in ads if value_of(attribute, ad) == wanted]
        return ours[0] if len(ours) == 1 else {}

    def _condor_q(self, constraint: str, *options: str) -> tuple[str, ...]:
        return ("condor_q", *self.flags, "-allusers", *options, "-constraint", constraint)

    def _history_sources(self, projection: Projection, constraint: str, may_fail: bool) -> list[Source]:
        if self.is_local and (files := _history_files()):
            return [*files]
        if not self.is_local and self._history_limit:
            cut = f"a schedd looks only at its last {self._history_limit:,} jobs. Run this on its machine for all"
            self.problems.add("condor_history", None, cut)
        return [Tool(("condor_history", *self.flags, "-constraint", constraint), projection, may_fail)]

    @cached_property
    def _history_limit(self) -> int | None:
        """If its history is longer than it will look through. It counts the ads that it scans, and says nothing."""
        setting = condor_tool("condor_config_val", *self.flags, "-schedd", "HISTORY_HELPER_MAX_HISTORY").stdout.strip()
        limit = int(setting) if setting.isdecimal() else _USUAL_HISTORY_LIMIT
        try:
            count = sum(1 for _ in tool_lines("condor_history", *self.flags, "-af", "ClusterId"))
        except UserError:  # reading the history will say what is wrong
            return None
        return limit if count >= limit else None


def _history_files() -> list[Path]:
    """The local schedd's, the oldest first. None if any cannot be read."""
    history = Path(Site().get("HISTORY", "SCHEDD") or os.devnull)
    files = [*sorted(history.parent.glob(f"{history.name}.[0-9]*T[0-9]*")), *filter(Path.is_file, [history])]
    return files if all(os.access(file, os.R_OK) for file in files) else []
