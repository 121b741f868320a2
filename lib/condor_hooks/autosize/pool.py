"""What is known of the pool: the schedd's policies, and the slots."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from ..classads.expressions import references
from ..htcondor.hazards import parse_version
from ..htcondor.matching import AdText, Slot, classad_of, is_true, part_used_by
from ..htcondor.policies import Policies, transformed
from .job import whole_number

Transform = Callable[[list[str], AdText], "AdText | None"]
# What says whether a job could swap there.
SLOT_NAMES = ("CondorVersion", "TotalVirtualMemory", "DetectedMemory", "DISABLE_SWAP_FOR_JOB")
_NO_SWAP_BY_DEFAULT = (24, 7, 0)
_SWAP_THAT_COUNTS_MB = 128
_MOST_REMEMBERED = 20_000


class Pool:
    """`policies` and `slots` are None if they could not be read, and what is not known then stops an edit."""

    def __init__(
        self, policies: Policies | None, slots: Sequence[AdText] | None, transform: Transform = transformed
    ) -> None:
        self.policies = policies
        self.knows_slots = slots is not None
        whole = [Slot(ad) for ad in {id(ad): ad for ad in slots or ()}.values()]
        self.slots = list({_frozen(slot.ad): slot for slot in whole}.values())
        self.total_mb = sum(whole_number("TotalSlotMemory", ad) or whole_number("Memory", ad) for ad in slots or ())
        self._transform = transform
        self._asked_by_slots = {name for slot in self.slots for text in slot.ad.values() for name in references(text)}
        self._matches: dict[object, frozenset[Slot]] = {}
        self._transformed: dict[object, AdText | None] = {}

    def attributes(self) -> set[str]:
        """Those of a job that the slots and the policies may look at."""
        return self._asked_by_slots | (self.policies.attributes() if self.policies else set())

    def is_like(self, other: Pool) -> bool:
        mine, theirs = ({_frozen(slot.ad) for slot in pool.slots} for pool in (self, other))
        return (self.policies, self.knows_slots, mine) == (other.policies, other.knows_slots, theirs)

    def slots_that_take(self, ad: AdText) -> frozenset[Slot]:
        part = part_used_by(["Requirements", *self._asked_by_slots], ad)
        part.pop("currenttime", None)
        key = _frozen(part)
        if key not in self._matches:
            if len(self._matches) > _MOST_REMEMBERED:
                self._matches.clear()
            job = classad_of({"requirements": "true", **part})
            self._matches[key] = frozenset(slot for slot in self.slots if slot.takes(job))
        return self._matches[key]

    def transformed(self, ad: AdText) -> AdText | None:
        """What the site's transforms would make of the attributes that they mention."""
        assert self.policies
        part = part_used_by([*self.policies.transforms.values(), "RequestMemory", "RequestDisk", "JobUniverse"], ad)
        key = _frozen(part)
        if key not in self._transformed:
            self._transformed[key] = self._transform(list(self.policies.transforms), part)
        return self._transformed[key]


def lets_jobs_swap(slots: Iterable[Slot]) -> bool:
    """A job that outgrows its slot there is not held. It crawls, and nobody rescues it."""
    for slot in slots:
        swap_mb = whole_number("TotalVirtualMemory", slot.ad) / 1024 - whole_number("DetectedMemory", slot.ad)
        if "disable_swap_for_job" in slot.ad:
            is_allowed = not is_true("DISABLE_SWAP_FOR_JOB", slot.ad)
        else:
            is_allowed = (parse_version(slot.ad.get("condorversion", "")) or (0, 0, 0)) < _NO_SWAP_BY_DEFAULT
        if is_allowed and swap_mb > _SWAP_THAT_COUNTS_MB:
            return True
    return False


def _frozen(ad: AdText) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(ad.items()))
