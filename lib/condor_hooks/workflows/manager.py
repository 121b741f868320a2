"""What a workflow manager's module provides."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_SUBMIT_NAMES = {"memory": "request_memory", "disk": "request_disk"}


class Kind(NamedTuple):
    """Jobs of one kind do the same work, so that one's need says something about another's."""

    owner: str | None
    manager: str  # a `Manager.name`
    step: str
    attribute: str  # the one that names the step

    @property
    def key(self) -> tuple[str, str, str]:
        return str(self.owner), self.attribute, self.step


class Setting(NamedTuple):
    """A request to make."""

    step: str
    resource: str  # memory or disk
    mb: int


def submit_lines(settings: Sequence[Setting]) -> list[str]:
    """A bare number means MB for memory, but KiB for disk."""
    return [f"request_memory = {mb}" if name == "memory" else f"request_disk = {mb} MB" for _, name, mb in settings]


@dataclass(frozen=True)
class Manager:
    name: str
    step_is: str | None = None  # what the report calls a step, if its attribute's name will not do
    lines: Callable[[Sequence[Setting]], list[str]] = submit_lines  # that make these requests, in its own form
    setting_names: Mapping[str, str] = field(default_factory=lambda: _SUBMIT_NAMES)  # what its users call a request
    place: str = "in the submit file"  # where its lines go
    names_steps: bool = False  # its lines name a step, and so set the request of all of that step's jobs
    has_one_line: bool = False  # one line must hold the settings of every step
    ends_its_jobs: bool = False  # a job that it removes has done its work
    mixes_steps: bool = False  # one job's need then says nothing about another's
    longest_wait: int | None = None  # the seconds for which it lets a job that has started be idle again
    allows_no_rerun: str | None = None  # why a job of its cannot be held and run again behind its back
    may_fail_held_jobs: bool = False  # by a setting that is not in the job's ad
