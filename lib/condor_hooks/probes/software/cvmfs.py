"""CVMFS repositories and their revisions."""

from __future__ import annotations

import os

from ...htcondor.settings import Setting, Settings
from .. import isolation
from ..names import absent, stem_of
from ..runner import Check, timeout_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..names import Names
    from ..runner import Values

REPOSITORIES = Setting("CVMFS_REPOSITORIES", "", "`sft.cern.ch, cms.cern.ch`")
ROOT = Setting("CVMFS_ROOT", "/cvmfs", "Where they are mounted")
SETTINGS = (REPOSITORIES, ROOT)


class RepositoryCheck(Check):
    def __init__(self, folder: str, stem: str, timeout: float) -> None:
        super().__init__(stem, timeout)
        self._folder = folder

    def run(self) -> None:
        if not os.listdir(self._folder):  # the listing also has autofs mount it
            raise FileNotFoundError(f"{self._folder} is empty, so it is not mounted")
        try:
            isolation.emit(int(os.getxattr(self._folder, "user.revision")))
        except (OSError, ValueError):  # exported over NFS, it has no such attribute
            isolation.emit(None)

    def found(self, value: int | None) -> Values:
        return {f"has_{self.name}": True, **({} if value is None else {f"{self.name}_REVISION": value})}

    def ended(self, problem: str | None) -> Values:
        return absent(self.name, problem) if problem else {}


def checks(settings: Settings, names: Names, lock_folder: str | None) -> list[Check]:
    repositories = (os.path.basename(typed.rstrip("/")).lower() for typed in settings.names(REPOSITORIES))
    return [
        RepositoryCheck(os.path.join(settings.text(ROOT), name), f"CVMFS_{stem_of(name)}", timeout_of(settings))
        for name in repositories
        if names.claim(f"CVMFS_{stem_of(name)}", "the repository", name)
    ]
