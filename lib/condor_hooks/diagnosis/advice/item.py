"""One piece of advice, and the words that all of them share."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...workflows.manager import Setting

STOPS_A_JOB = 1e12  # a weight that outweighs any saving
RISKS_A_JOB = STOPS_A_JOB / 4
SLIGHT = 1e-9  # worth doing, though no saving can be put on it
GIB_A_CORE = 4  # to weigh core-hours against memory
WORTH_A_FIGURE = 1  # hours. A smaller saving is not put in figures


@dataclass(eq=False)
class Advice:
    topic: str  # trouble, memory, disk, cpus, gpus or time
    sentence: str
    weight: float = 0  # what following it is worth, in GiB-hours. 0 if there is nothing to do
    gain: str = ""  # the same, as a sentence
    setting: Setting | None = None  # the request to make
    old_mb: int | None = None  # and what the submitter wrote
    reason: str = ""  # for that request, as sentences that can follow the two figures
    lines: list[str] = field(default_factory=list)  # that make the request, in the workflow manager's own form
    commands: list[str] = field(default_factory=list)  # for a shell

    @property
    def is_a_change(self) -> bool:
        return self.weight > 0 and self.topic != "trouble"
