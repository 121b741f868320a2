"""Find the cgroup that a process is in, if it is one that the starter does not share."""

from __future__ import annotations

import os

from ...system import procfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .cgroup import Cgroup

_UNIFIED = ""  # version 2 names no controller in /proc/PID/cgroup
_V1_CONTROLLERS = ("memory", "cpu", "freezer", "devices")


def cgroup_folders(pid: int) -> dict[str, str]:
    """The folder of the process's cgroup for each controller that is mounted."""
    paths = {}
    for line in os.fsdecode(procfs.read(f"/proc/{pid}/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), path))
    folders = {}
    for mount in procfs.read("/proc/self/mountinfo").splitlines():
        if b" - cgroup" not in mount:
            continue
        place, _, kind = os.fsdecode(mount).partition(" - ")
        root, mount_point = (word.replace("\\040", " ").rstrip("/") for word in place.split(" ")[3:5])
        for controller in [_UNIFIED] if kind.startswith("cgroup2 ") else kind.split(" ")[-1].split(","):
            path = paths.get(controller, "/..")
            if "/.." not in path and _contains(root, path):
                folders[controller] = (mount_point + path[len(root) :]).rstrip("/")
    return folders


def open_cgroup(pid: int, starter: int) -> Cgroup | None:
    """The cgroup that the starter made for `pid`. The caller still checks who else is in it."""
    folders, outside = cgroup_folders(pid), cgroup_folders(starter)
    if not outside and pid != os.getpid():  # hidepid hides the starter, but its hooks are in its cgroup
        outside = cgroup_folders(os.getpid())
    controller = "memory" if "memory" in folders else _UNIFIED
    if controller not in folders or _contains(folders[controller], outside.get(controller, "")):
        return None
    try:  # Every job pays for each import, and a machine needs only one of the two.
        if controller == _UNIFIED:
            from .cgroup_v2 import CgroupV2

            return CgroupV2(_top_of_delegation(folders[_UNIFIED], pid, starter, outside.get(_UNIFIED)))
        from .cgroup_v1 import CgroupV1

        # Only the controllers in which the job has a folder of the same name are the job's alone.
        name = os.path.basename(folders["memory"])
        return CgroupV1({key: folder for key, folder in folders.items() if os.path.basename(folder) == name})
    except OSError:  # not mounted here, or no memory controller
        return None


def shares_a_cgroup(pid: int, starter: int) -> bool:
    """Whether `pid` may be with the starter in any hierarchy that HTCondor uses. False where there are no cgroups."""
    folders, outside = cgroup_folders(pid), cgroup_folders(starter)
    used = _V1_CONTROLLERS if "memory" in folders else (_UNIFIED,)
    return any(outside.get(name, folders[name]) == folders[name] for name in used if name in folders)


def _top_of_delegation(folder: str, pid: int, starter: int, starter_folder: str | None) -> str:
    """A starter that runs as root gives the job's user a tree, in which the job may move about."""
    user = procfs.owner(pid)
    if user in (0, procfs.owner(starter)) or starter_folder is None:
        return folder
    while os.stat(parent := os.path.dirname(folder)).st_uid == user and not _contains(parent, starter_folder):
        folder = parent
    return folder


def _contains(folder: str, path: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
