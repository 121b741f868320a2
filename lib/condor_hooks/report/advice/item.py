"""One piece of advice, and the words that all of them share."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...workflows.manager import Setting

STOPS_A_JOB = 1e12  # a weight that outweighs any saving
GIB_A_CORE = 4  # to weigh core-hours against memory


@dataclass
class Advice:
    topic: str  # trouble, memory, disk, cpus, gpus or time
    sentence: str
    weight: float = 0  # what following it is worth, in GiB-hours. 0 if there is nothing to do
    gain: str = ""  # the same, as a sentence
    setting: Setting | None = None  # the request to make
    old_mb: int | None = None  # and what the submitter wrote
    lines: list[str] = field(default_factory=list)  # that make the request, in the workflow manager's own form
    commands: list[str] = field(default_factory=list)  # for a shell


def count_of(count: int, noun: str = "job") -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def hours(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"
