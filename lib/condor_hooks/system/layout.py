"""Where the suite's files are shipped and installed, and how they are fitted to their place."""

from __future__ import annotations

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .errors import UserError

PACKAGE = Path(__file__).resolve().parent.parent
# The tools' half, which reads jobs and pools. A worker needs none of it, and all the rest is the worker's half.
TOOLS_MODULES = (
    *("autosize", "carrying", "check", "dags", "diagnosis", "jobs", "pool", "report", "resources", "selection.py"),
    *("sizing", "top", "trigger", "why", "workflows", "admin/doctor/access_point"),
)
TOOLS_SNIPPETS = ("autosize", "job-finished")
TOOLS_HOOKS = ("autosize", "job_finished", "append-to-file")


def has_tools() -> bool:
    return (PACKAGE / "selection.py").exists()


def require_tools(what: str) -> None:
    if not has_tools():
        raise UserError(
            f"{what} is a part of the tools, and this machine has only the worker's half. "
            "Install the package condor-hooks-tools, or run `make install` without HALF."
        )


@dataclass(frozen=True)
class Layout:
    prefix: Path

    @classmethod
    def in_use(cls) -> Layout:
        """The installation that this code runs from, or else the default one."""
        candidate = cls(PACKAGE.parent.parent.parent)
        return candidate if candidate.lib == PACKAGE.parent else cls(Path("/usr"))

    @property
    def lib(self) -> Path:
        return self.prefix / "lib/condor-hooks"

    @property
    def libexec(self) -> Path:
        return self.prefix / "libexec/condor"

    @property
    def share(self) -> Path:
        return self.prefix / "share/condor-hooks"

    @property
    def command(self) -> Path:
        return self.prefix / "bin/condor-hooks"

    @property
    def manifest(self) -> Path:
        return self.share / "installed-files"

    @property
    def starter_files(self) -> list[Path]:
        """A running starter remembers these paths. Without a wrapper it drops its job, and without an exit hook
        it never finishes it. Each does no harm if the library is gone."""
        return [self.libexec / name for name in ("job_wrapper", "job_exit", "job_exit_nowait", "docker_wrapper")]

    def snippet(self, name: str) -> Path:
        return self.share / f"condor_config.d/{name}.conf"


def shipped(folder: str) -> Path:
    """`hooks` or `condor_config.d`: inside the package once it is built, beside lib/ in a checkout."""
    inside = PACKAGE / "shipped" / folder.replace(".", "_")
    return inside if inside.is_dir() else PACKAGE.parent.parent / folder


def fit(text: str, python: str, lib: Path, libexec: Path, share: Path | None = None) -> str:
    """Replace the default paths in a shipped file."""
    paths = {"/usr/bin/python3": python, "/usr/lib/condor-hooks": str(lib), "/usr/libexec/condor": str(libexec)}
    if share:
        paths["/usr/share/condor-hooks"] = str(share)
    return re.sub("|".join(paths), lambda found: paths[found[0]], text)


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    """A daemon or a running job sees the old file or the new one. HTCondor reads no config file named .*"""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            os.fchmod(descriptor, mode)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
