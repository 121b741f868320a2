"""Root follows a path that another user chose only with that user's rights. For anyone else this changes nothing."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

NOBODY = 65534


@contextmanager
def as_uid(uid: int, gid: int = NOBODY) -> Iterator[None]:
    """`gid` is for a user with no entry in the password file, as a slot's may be.

    It changes the whole process, and that user may be unable to read our modules. So import them beforehand.
    """
    if os.geteuid() != 0 or uid == 0:
        yield
        return
    try:
        entry = pwd.getpwuid(uid)
        gid, groups = entry.pw_gid, os.getgrouplist(entry.pw_name, entry.pw_gid)
    except KeyError:
        groups = []
    own_gid, own_groups = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(gid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_gid)
        os.setgroups(own_groups)


def uid_of(owner: str | None) -> int:
    """Of a job's owner. HTCondor runs no job as root, so an ad that says so is forged."""
    try:
        return pwd.getpwnam(owner or "").pw_uid or NOBODY
    except (KeyError, ValueError):
        return NOBODY


def as_owner_of(path: str | os.PathLike[str]) -> AbstractContextManager[None]:
    """For what lies in a folder such as SPOOL, where the folder's owner can put links."""
    status = os.stat(path)
    return as_uid(status.st_uid, status.st_gid)
