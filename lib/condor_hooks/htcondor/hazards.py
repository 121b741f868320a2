"""Which HTCondor versions have which hazard. docs/htcondor-versions.md describes them."""

from __future__ import annotations

Version = tuple[int, int, int]


def parse_version(text: str) -> Version | None:
    """From "$CondorVersion: 23.9.6 2024-08-08 $"."""
    try:
        major, minor, patch = map(int, text.split()[1].split("."))
    except (IndexError, ValueError):
        return None
    return major, minor, patch


def exit_hook_kills_machine(version: Version) -> bool:
    return version < (23, 10, 21) or (24, 0, 0) <= version <= (24, 0, 4) or (24, 1, 0) <= version < (24, 5, 0)


def early_hook_loses_cgroup(version: Version) -> bool:
    return version < (24, 8, 1)


def cgroup_may_come_late(version: Version) -> bool:
    return version < (23, 0, 16) or (23, 1, 0) <= version < (23, 10, 1)


def starter_overwrites_job_pid(version: Version) -> bool:
    return version < (25, 3, 0)


def exit_hook_ends_starter(version: Version) -> bool:
    return version >= (25, 4, 0)
