"""What is known of the pool: the schedd's policies, and the slots."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from ..classads.expressions import references
from ..htcondor.hazards import parse_version
from ..pool import match
from ..pool.ads import AdText, part_used_by
from ..pool.names import is_literal
from ..pool.policies import Policies, read_policies, transformed
from ..pool.slots import Slots, SlotSet, read_parts_of_slots
from ..system.errors import UserError

Transform = Callable[[list[str], AdText], "AdText | None"]
_OF_SWAP = ("condorversion", "totalvirtualmemory", "detectedmemory", "disable_swap_for_job")
# What condor_submit puts into a job's Requirements. With these at hand, most rescues need not wait for the collector.
_USUAL_NAMES = ("my", "target", "arch", "opsys", "hasfiletransfer", "filesystemdomain")
_NO_SWAP_BY_DEFAULT = (24, 7, 0)
_SWAP_THAT_COUNTS_MB = 128
# The pool is read again after this many seconds, or after this many times what the reading took.
_POOL_SECONDS, _POOL_TIMES = 10, 100
_OLDEST_FOR_A_RESCUE = 600  # seconds
_MOST_SLOT_NAMES = 2000


class Pool:
    """`policies` and `slots` are None if they could not be read, and what is not known then stops an edit."""

    def __init__(self, policies: Policies | None, slots: Slots | None, transform: Transform = transformed) -> None:
        self.policies = policies
        self.knows_slots = slots is not None
        self.slots = slots or Slots([])
        self.total_mb = sum(self.slots.numbers("memory"))
        self.partitionable = self.slots.with_text("partitionableslot", "true")
        self.swapping = self.slots.set_of(
            slot for slot in self.slots.members(self.slots.all) if _may_swap(self.slots, slot)
        )
        self._matcher, self._lock = match.Pool(self.slots), threading.Lock()  # it keeps answers, and both lanes ask
        self._transform = transform
        self._transformed: dict[object, AdText | None] = {}
        columns = [self.slots.whole(name) for name in sorted(self.slots.names)]
        self._likeness = policies, self.knows_slots, frozenset(zip(*columns))
        texts = {text for column in columns for text in set(column) if text and not is_literal(text)}
        self._asked_by_slots = {name for text in texts for name in references(text)}

    def attributes(self) -> set[str]:
        """Those of a job that the slots and the policies may look at."""
        return self._asked_by_slots | (self.policies.attributes() if self.policies else set())

    def is_like(self, other: Pool) -> bool:
        return self._likeness == other._likeness

    def slots_that_take(self, ad: AdText) -> SlotSet:
        """Once they have room."""
        with self._lock:
            found = match.Match({"requirements": "true", **ad}, self._matcher)
        return found.suited & found.willing

    def largest_request(self, ad: AdText, resource: str) -> int | None:
        with self._lock:
            return match.largest_request({"requirements": "true", **ad}, resource, self._matcher)

    def transformed(self, ad: AdText) -> AdText | None:
        """What the site's transforms would make of the attributes that they mention."""
        assert self.policies
        part = part_used_by([*self.policies.transforms.values(), "RequestMemory", "RequestDisk", "JobUniverse"], ad)
        key = frozenset(part.items())
        if key not in self._transformed:
            self._transformed[key] = self._transform(list(self.policies.transforms), part)
        return self._transformed[key]


class PoolReader:
    """Both lanes ask one reader, so that the collector is asked once."""

    def __init__(self) -> None:
        self._pool = Pool(None, None)
        self._names: set[str] = set()  # that the pool was read with
        self._read_at = self._is_good_until = 0.0
        self._lock = threading.Lock()

    def pool_at_hand(self, names: set[str]) -> Pool | None:
        """The last one that was read, if it will do for a first try at a rescue."""
        is_recent = time.monotonic() < self._read_at + _OLDEST_FOR_A_RESCUE
        return self._pool if is_recent and names <= self._names and self._pool.slots.all else None

    def keep_at_hand(self) -> None:
        """A large pool takes seconds to read, which a rescue should not have to wait for."""
        if not self._read_at or time.monotonic() > self._read_at + _OLDEST_FOR_A_RESCUE / 2:
            self.pool(set(), lambda _: None)

    def pool(self, names: set[str], say: Callable[[str], None]) -> Pool:
        """With these attributes of the slots. It is the same object for as long as the pool does not change."""
        with self._lock:
            if time.monotonic() < self._is_good_until and names <= self._names:
                return self._pool
            earlier = self._names if len(self._names) < _MOST_SLOT_NAMES else ()  # or most are of jobs that have gone
            names = {*names, *earlier, *_USUAL_NAMES, *_OF_SWAP}
            started = time.monotonic()
            policies = slots = None
            try:
                policies = read_policies()
                slots = read_parts_of_slots(names)
            except UserError as error:
                say(f"no request is changed for now: {error}")
            pool = Pool(policies, slots)
            seconds = _POOL_TIMES * (time.monotonic() - started) if pool.slots.all else 0
            self._is_good_until = started + max(seconds, _POOL_SECONDS)
            if not pool.is_like(self._pool):
                self._pool = pool
            self._names, self._read_at = names, started
            return self._pool


def _may_swap(slots: Slots, slot: int) -> bool:
    """A job that outgrows its slot there is not held. It crawls, and nobody rescues it."""
    if slots.numbers("totalvirtualmemory")[slot] / 1024 - slots.numbers("detectedmemory")[slot] <= _SWAP_THAT_COUNTS_MB:
        return False
    if (is_disabled := slots.value(slot, "disable_swap_for_job")) is not None:
        return not is_disabled
    return (parse_version(str(slots.value(slot, "condorversion"))) or (0, 0, 0)) < _NO_SWAP_BY_DEFAULT
