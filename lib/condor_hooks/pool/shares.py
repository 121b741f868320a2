"""Who has how much of the pool, and the limits on that. Each is asked for only if it is needed, and at most once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..classads import Ad, parse_ad
from ..htcondor import codes
from ..htcondor.site import condor_tool, tool_ads
from ..system.errors import UserError
from .schedd import Schedd

_OF_AN_ACCOUNT = "Name,Priority,Ceiling,WeightedResourcesUsed,IsAccountingGroup,SubtreeQuota,SurplusPolicy"
_OF_A_CLAIM = "Machine,Cpus,DynamicSlot,ConcurrencyLimits,JobStart"
_ROOT_GROUP = "<none>"


class Account(NamedTuple):
    """A submitter's or a group's, as the negotiator last published it. Amounts are slot weights, by default cores."""

    name: str
    priority: float
    in_use: float
    ceiling: float | None
    quota: float | None  # of a group that accepts no surplus, with that of the groups below it


class Claim(NamedTuple):
    machine: str
    cores: float
    is_dynamic: bool
    busy_since: float
    limits: str


def limits_in(text: object) -> dict[str, float]:
    """From a ConcurrencyLimits such as "matlab:2, db"."""
    found = re.findall(r"([\w.]+)(?::(\d+\.?\d*))?", text.lower()) if isinstance(text, str) else []
    return {name: float(amount or 1) for name, amount in found}


class Shares:
    def __init__(self, schedd: Schedd) -> None:
        self.schedd = schedd
        self._limits: dict[str, float | None] = {}

    @cached_property
    def accounts(self) -> dict[str, Account]:
        """By name, in lower case."""
        accounts = map(_account_of, self._ads(_OF_AN_ACCOUNT, "-any", "-constraint", 'MyType == "Accounting"'))
        return {account.name.lower(): account for account in accounts}

    @cached_property
    def waiting(self) -> list[Account]:
        """The submitters that have idle jobs, on any access point."""
        names = {
            (ad.string("Name") or "").lower() for ad in self._ads("Name", "-submitters", "-constraint", "IdleJobs > 0")
        }
        return [self.accounts[name] for name in sorted(names) if name in self.accounts]

    def groups_without_surplus(self, submitter: str) -> Iterator[tuple[Account, float, float]]:
        """Those that the submitter is in, the innermost first, each with its quota and what is in use of that."""
        parts = submitter.rpartition("@")[0].lower().split(".")
        for name in (".".join(parts[:length]) for length in range(len(parts), 0, -1)):
            if (account := self.accounts.get(name)) and account.quota is not None:
                below = (each for key, each in self.accounts.items() if "@" not in key and key.startswith(f"{name}."))
                yield account, account.quota, account.in_use + sum(each.in_use for each in below)

    @cached_property
    def claims(self) -> list[Claim]:
        return [
            Claim(
                ad.string("Machine") or "",
                _number(ad, "Cpus"),
                ad.get("DynamicSlot") is True,
                _number(ad, "JobStart"),
                ad.string("ConcurrencyLimits") or "",
            )
            for ad in self._ads(_OF_A_CLAIM, "-constraint", 'State == "Claimed" || State == "Preempting"')
        ]

    @cached_property
    def concurrency_in_use(self) -> Counter[str]:
        used: Counter[str] = Counter()
        for claim in self.claims:
            used.update(limits_in(claim.limits))
        return used

    def concurrency_limit(self, name: str) -> float | None:
        """None if the negotiator does not tell us."""
        if name not in self._limits:
            of_set = [f"CONCURRENCY_LIMIT_DEFAULT_{name.rpartition('.')[0]}"] if "." in name else []
            values = map(self._negotiators_setting, (f"{name}_LIMIT", *of_set, "CONCURRENCY_LIMIT_DEFAULT"))
            value = next(filter(None, values), "")
            self._limits[name] = float(value) if value.replace(".", "", 1).isdecimal() else None
        return self._limits[name]

    @cached_property
    def running_here(self) -> int:
        """The jobs that count against MAX_JOBS_RUNNING. The figure in the schedd's own ad can be minutes old."""
        has_a_shadow = f"!member(JobUniverse, {{{codes.SCHEDULER}, {codes.LOCAL}, {codes.GRID}}})"
        is_running = f"member(JobStatus, {{{codes.RUNNING}, {codes.TRANSFERRING_OUTPUT}, {codes.SUSPENDED}}})"
        return self.schedd.count(f"{is_running} && {has_a_shadow}")

    def _negotiators_setting(self, macro: str) -> str:
        try:
            done = condor_tool("condor_config_val", *self.schedd.pool_flags, "-negotiator", macro)
        except UserError:
            return ""
        return "" if done.returncode or done.stdout.startswith("Not defined") else done.stdout.strip()

    def _ads(self, names: str, *query: str) -> list[Ad]:
        try:
            printed = tool_ads("condor_status", *self.schedd.pool_flags, *query, "-long", "-attributes", names)
            return [parse_ad(text) for text in printed if text.strip()]
        except UserError:  # the limit is then not named
            return []


def _account_of(ad: Ad) -> Account:
    name, ceiling = ad.string("Name") or "", _number(ad, "Ceiling")
    is_capped = ad.get("IsAccountingGroup") is True and ad.string("SurplusPolicy") == "no" and name != _ROOT_GROUP
    quota = _number(ad, "SubtreeQuota") if is_capped else None
    return Account(name, _number(ad, "Priority"), _number(ad, "WeightedResourcesUsed"), ceiling or None, quota)


def _number(ad: Ad, name: str) -> float:
    """HTCondor writes -1 for no limit."""
    value = ad.get(name)
    return max(float(value), 0) if isinstance(value, (int, float)) else 0
