"""The questions that are put to a schedd."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from ..htcondor.matching import AdText, ad_text, value_of
from ..htcondor.site import Site, tool_ads
from ..jobs.ad import PRINTED, Ad, Attributes
from ..jobs.problems import Problems
from ..jobs.read import read
from ..jobs.sources.finding import Source, history_files
from ..jobs.sources.tools import Projection, Tool
from ..system.errors import UserError

_SCHEDD_ATTRIBUTES = "Name,Machine,EffectiveFlockList,MaxJobsRunning,TotalRunningJobs"


class AccessPoint:
    def __init__(self, name: str | None, pool: str | None) -> None:
        self._name = name
        self.pool_flags = ("-pool", pool) if pool else ()
        self.flags = (*(("-name", name) if name else ()), *self.pool_flags)
        self.problems = Problems()
        self._projections: dict[Attributes, Projection] = {}

    @property
    def is_local(self) -> bool:
        return not self.flags

    def queue(self, attributes: Attributes, constraint: str, *options: str) -> Iterator[Ad]:
        tool = Tool(self._condor_q(constraint, *options), self._projection(attributes))
        return read([tool], attributes, self.problems)

    def printed_queue(self, names: Iterable[str], constraint: str, *options: str) -> Iterator[bytes]:
        """Each ad's text, with nothing evaluated."""
        projection = Projection(names).arguments()
        return filter(bytes.strip, tool_ads(*self._condor_q(constraint, *options), "-long", *projection))

    def history(self, attributes: Attributes, constraint: str, after: str | None = None) -> Iterator[Ad]:
        """Other jobs may be among them, as our own reader of the files is faster than any constraint.

        With `after`, only those that came after that job.
        """
        sources: list[Source] = [*history_files()] if self.is_local and not after else []
        if not sources:
            command = ("condor_history", *self.flags, "-constraint", constraint, *(("-since", after) if after else ()))
            sources = [Tool(command, self._projection(attributes), may_fail=True)]
        return read(sources, attributes, self.problems)

    def last_in_history(self) -> str | None:
        try:
            printed = b" ".join(tool_ads("condor_history", *self.flags, "-limit", "1", "-af", "ClusterId", "ProcId"))
        except UserError:  # reading the history will say what is wrong
            return None
        return ".".join(printed.decode(errors="replace").split()) or None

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

    def _projection(self, attributes: Attributes) -> Projection:
        """It is kept, so that `top` learns only once what the jobs' expressions use."""
        names = None if PRINTED in attributes.values else attributes.real_names
        return self._projections.setdefault(attributes, Projection(names))
