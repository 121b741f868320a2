"""`condor-hooks install` and `uninstall`, which `make install` and the packages use too."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..htcondor.site import Site, condor_tool, has_htcondor
from ..system import procfs
from ..system.errors import UserError
from ..system.layout import PACKAGE, TOOLS_HOOKS, TOOLS_MODULES, TOOLS_SNIPPETS, Layout, fit, shipped, write_atomically
from . import switches
from .interpreter import interpreter_problem, text_of

_COMMAND = """#!/usr/bin/python3 -I
import sys

sys.path.insert(0, "/usr/lib/condor-hooks")

from condor_hooks.cli import main

sys.exit(main())
"""


def install(
    layout: Layout, destdir: Path | None, python: str, manuals: dict[str, str], with_tools: bool = True
) -> None:
    """`manuals` are texts by their paths under the prefix."""
    python = os.path.abspath(shutil.which(python) or python)
    for name in (python, str(layout.prefix)):
        if not re.fullmatch(r"[\w/.+@~-]+", name):
            raise UserError(
                f"{name!r} cannot stand in a script or in HTCondor's config. Use a path with no spaces or quotes."
            )
    if problem := interpreter_problem(python):
        raise UserError(
            f"jobs' users cannot run {python} ({problem}). Name a Python 3.9 or later that everyone can read, "
            "as with --python /usr/bin/python3 or make install PYTHON=/usr/bin/python3."
        )
    if destdir is None and os.geteuid() == 0:
        closed = [folder for folder in (layout.prefix, *layout.prefix.parents) if _is_closed(folder)]
        if closed:
            raise UserError(f"jobs' users cannot enter {closed[0]}. Choose another --prefix, or chmod o+x it.")

    staged = partial(_staged, destdir=destdir)
    files = [file for file in _files(layout, python, manuals) if with_tools or not _is_of_the_tools(file[0], layout)]
    if destdir is None and not with_tools:
        _refuse_if_tools_are_in_use(layout)
    earlier = _read_manifest(staged(layout.manifest))
    umask = os.umask(0o022)
    try:
        for path, content, mode in files:
            staged(path).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(staged(path), content, mode)
        _remove([staged(path) for path in set(earlier).difference(path for path, _, _ in files)])
        write_atomically(staged(layout.manifest), "".join(f"{path}\n" for path, _, _ in files).encode())
        # Jobs' users cannot write bytecode here, and without it every hook call would compile the library.
        subprocess.run([python, "-I", "-m", "compileall", "-qf", "-d", layout.lib, staged(layout.lib)], check=True)
    except PermissionError as error:
        raise UserError(
            f"cannot write {error.filename}. Run this as root, or choose a --prefix of your own."
        ) from error
    finally:
        os.umask(umask)
    if destdir is None:
        apply_upgrade(layout)
    print(f"Installed into {staged(layout.prefix)}. Next: {layout.command} list")


def _is_of_the_tools(path: Path, layout: Layout) -> bool:
    modules = (layout.lib / "condor_hooks" / name for name in TOOLS_MODULES)
    is_shipped = path.name in TOOLS_HOOKS or path.name.removesuffix(".conf") in TOOLS_SNIPPETS
    return is_shipped or any(path.is_relative_to(module) for module in modules)


def _refuse_if_tools_are_in_use(layout: Layout) -> None:
    switched_on = {path.name for path in switches.of_installation(layout)}
    for name in TOOLS_SNIPPETS:
        if switches.path_of(Path(), name).name in switched_on:
            raise UserError(f"{name} is enabled here, and needs the tools. Disable it first, or install both halves.")


def _is_closed(folder: Path) -> bool:
    return folder.exists() and not folder.stat().st_mode & 0o001


def _files(layout: Layout, python: str, manuals: dict[str, str]) -> Iterator[tuple[Path, bytes, int]]:
    """Library first and snippets last, so that nothing points at a file that is not there yet."""

    def fitted(text: str) -> bytes:
        return fit(text, python, layout.lib, layout.libexec, layout.share).encode()

    package = layout.lib / "condor_hooks"
    for source in sorted(path for suffix in ("py", "css", "js", "sh", "sub") for path in PACKAGE.rglob(f"*.{suffix}")):
        yield package / source.relative_to(PACKAGE), source.read_bytes(), 0o644
    for folder in ("hooks", "condor_config.d"):
        for source in sorted(path for path in shipped(folder).iterdir() if path.is_file()):
            yield package / "shipped" / folder.replace(".", "_") / source.name, source.read_bytes(), 0o644
    for source in sorted(shipped("hooks").iterdir()):
        place = layout.share / "job-finished.d" if source.name == "append-to-file" else layout.libexec
        yield place / source.name, fitted(source.read_text()), 0o755
    yield layout.libexec / "job_exit_nowait", fitted((shipped("hooks") / "job_exit").read_text()), 0o755
    yield layout.command, fitted(_COMMAND), 0o755
    for name, text in manuals.items():
        yield layout.prefix / name, text.encode(), 0o644
    for source in sorted(shipped("condor_config.d").iterdir()):
        yield layout.share / "condor_config.d" / source.name, fitted(source.read_text()), 0o644


def apply_upgrade(layout: Layout) -> None:
    """New starters read the new snippets by themselves. The other daemons must be told."""
    if switches.of_installation(layout) and has_htcondor():
        condor_tool("condor_reconfig")  # fails if no daemon runs, which is as good


def uninstall(layout: Layout, destdir: Path | None) -> None:
    files = _read_manifest(_staged(layout.manifest, destdir))
    if _staged(layout.manifest, destdir).exists() and not files:
        raise UserError("this copy came in a package. Remove it with the package manager.")
    if not files:
        raise UserError(f"nothing is installed in {_staged(layout.prefix, destdir)}. Give the --prefix of the install.")
    try:
        if destdir is None:
            kept = detach(layout)
            files = [path for path in files if path not in kept]
        _remove([_staged(path, destdir) for path in files])
    except PermissionError as error:
        raise UserError(f"cannot remove {error.filename}. Run this as root.") from error
    for folder in (layout.lib, layout.share):
        shutil.rmtree(_staged(folder, destdir), ignore_errors=True)
    print(f"Removed condor-hooks from {_staged(layout.prefix, destdir)}.")


def detach(layout: Layout) -> list[Path]:
    """Before the files go: switch this installation's snippets off, and say which hooks must stay."""
    if switches.remove_all(layout) and has_htcondor():
        condor_tool("condor_reconfig")
    kept = []
    with contextlib.suppress(UserError):  # no HTCondor, or none that can read its configuration
        site = Site()
        for macro, value in site.macros().items():
            if (path := Path(value)).parent == layout.libexec and "condor-hooks" in text_of(value):
                print(f"{macro} (in {site.where(macro)}) still names {path}. That file is yours: remove the setting.")
                kept.append(path)
    # Only now: a starter that begins from here on has read the configuration without us.
    if any((found := procfs.stat(pid)) and found.command == procfs.STARTER for pid in procfs.all_pids()):
        names = ", ".join(path.name for path in layout.starter_files)
        print(f"Running jobs may still need {names} in {layout.libexec}. Delete them once the jobs have ended.")
        kept += layout.starter_files
    _remove([path for path in layout.starter_files if path not in kept])
    return kept


def _staged(path: Path, destdir: Path | None) -> Path:
    return destdir / path.relative_to("/") if destdir else path


def _read_manifest(path: Path) -> list[Path]:
    return [Path(line) for line in path.read_text().splitlines()] if path.exists() else []


def _remove(files: list[Path]) -> None:
    for path in reversed(files):
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
