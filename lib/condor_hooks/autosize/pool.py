"""What is known of the pool: the schedd's policies, and the slots."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence

from ..classads.expressions import references
from ..htcondor.hazards import parse_version
from ..htcondor.matching import AdText, Slot, classad_of, is_true, part_used_by, read_slots
from ..htcondor.policies import Policies, read_policies, transformed
from ..system.errors import UserError
from .job import whole_number

Transform = Callable[[list[str], AdText], "AdText | None"]
_OF_SWAP = ("condorversion", "totalvirtualmemory", "detectedmemory", "disable_swap_for_job")
# What condor_submit puts into a job's Requirements. With these at hand, most rescues need not wait for the collector.
_USUAL_NAMES = ("my", "target", "arch", "opsys", "hasfiletransfer", "filesystemdomain")
_MOST_VALUES = 20  # an attribute with more, such as a name or a disk's size, does not make a machine another model
_NO_SWAP_BY_DEFAULT = (24, 7, 0)
_SWAP_THAT_COUNTS_MB = 128
_MOST_REMEMBERED = 20_000
# The pool is read again after this many seconds, or after this many times what the reading took.
_POOL_SECONDS, _POOL_TIMES = 10, 100
_OLDEST_FOR_A_RESCUE = 600  # seconds
_MOST_SLOT_NAMES = 2000


class Pool:
    """`policies` and `slots` are None if they could not be read, and what is not known then stops an edit."""

    def __init__(
        self, policies: Policies | None, slots: Sequence[Slot] | None, transform: Transform = transformed
    ) -> None:
        self.policies = policies
        self.knows_slots = slots is not None
        self.total_mb = sum(whole_number("Memory", slot.ad) for slot in slots or ())
        self._distinct = {_frozen(slot.ad): slot for slot in slots or ()}
        self.slots = sorted(self._distinct.values(), key=_size, reverse=True)
        self.swapping = list(filter(_may_swap, self.slots))
        self.models = _one_of_each_model(self.slots)
        self._transform = transform
        texts = {text for slot in self.slots for text in slot.ad.values()}
        self._asked_by_slots = {name for text in texts for name in references(text)}
        self._matches: dict[object, frozenset[Slot]] = {}
        self._transformed: dict[object, AdText | None] = {}

    def attributes(self) -> set[str]:
        """Those of a job that the slots and the policies may look at."""
        return self._asked_by_slots | (self.policies.attributes() if self.policies else set())

    def is_like(self, other: Pool) -> bool:
        mine, theirs = ((pool.policies, pool.knows_slots, pool._distinct.keys()) for pool in (self, other))
        return mine == theirs

    def models_that_take(self, ad: AdText) -> frozenset[Slot]:
        part = self._part_for_matching(ad)
        key = _frozen(part)
        found = self._matches.get(key)
        if found is None:
            if len(self._matches) > _MOST_REMEMBERED:
                self._matches.clear()
            job = classad_of(part)
            found = self._matches[key] = frozenset(slot for slot in self.models if slot.takes(job))
        return found

    def has_a_slot_for(self, ad: AdText, among: Sequence[Slot] | None = None) -> bool:
        """It tries the largest first, and none that is plainly too small."""
        job, mb = classad_of(self._part_for_matching(ad)), whole_number("RequestMemory", ad)
        for slot in self.slots if among is None else among:
            if whole_number("Memory", slot.ad) < mb:
                break
            if slot.takes(job):
                return True
        return False

    def _part_for_matching(self, ad: AdText) -> AdText:
        part = part_used_by(["Requirements", *self._asked_by_slots], ad)
        part.pop("currenttime", None)
        return {"requirements": "true", **part}

    def transformed(self, ad: AdText) -> AdText | None:
        """What the site's transforms would make of the attributes that they mention."""
        assert self.policies
        part = part_used_by([*self.policies.transforms.values(), "RequestMemory", "RequestDisk", "JobUniverse"], ad)
        key = _frozen(part)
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
        return self._pool if is_recent and names <= self._names and self._pool.slots else None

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
                slots = read_slots(names)
            except UserError as error:
                say(f"no request is changed for now: {error}")
            pool = Pool(policies, slots)
            seconds = _POOL_TIMES * (time.monotonic() - started) if slots else 0
            self._is_good_until = started + max(seconds, _POOL_SECONDS)
            if not pool.is_like(self._pool):
                self._pool = pool
            self._names, self._read_at = names, started
            return self._pool


def _size(slot: Slot) -> tuple[int, int]:
    return whole_number("Memory", slot.ad), whole_number("Disk", slot.ad)


def _one_of_each_model(largest_first: Sequence[Slot]) -> list[Slot]:
    """A bet is tried against these, as each unlike job would cost a second on a pool of 10,000 machines."""
    values = Counter(name for name, _ in {item for slot in largest_first for item in slot.ad.items()})
    telling = [name for name, count in values.items() if count <= _MOST_VALUES]
    return list({tuple(map(slot.ad.get, telling)): slot for slot in reversed(largest_first)}.values())


def _may_swap(slot: Slot) -> bool:
    """A job that outgrows its slot there is not held. It crawls, and nobody rescues it."""
    swap_mb = whole_number("TotalVirtualMemory", slot.ad) / 1024 - whole_number("DetectedMemory", slot.ad)
    if swap_mb <= _SWAP_THAT_COUNTS_MB:
        return False
    if "disable_swap_for_job" in slot.ad:
        return not is_true("DISABLE_SWAP_FOR_JOB", slot.ad)
    return (parse_version(slot.ad.get("condorversion", "")) or (0, 0, 0)) < _NO_SWAP_BY_DEFAULT


def _frozen(ad: AdText) -> frozenset[tuple[str, str]]:
    return frozenset(ad.items())
