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

from ..errors import UserError
from ..usage import procfs
from . import snippets
from .layout import BASH_FIRST_LINE, HOOKS, PACKAGE, SNIPPETS, Layout, fit, shipped, write_atomically
from .manual import bash_completion, man_page
from .site import as_user, condor_tool, has_htcondor

_COMMAND = """#!/usr/bin/python3 -I
import sys

sys.path.insert(0, "/usr/lib/condor-hooks")

from condor_hooks.cli import main

sys.exit(main())
"""
_INTERPRETER_TEST = (
    "import sys, os, select, _socket, _json; sys.exit('older than 3.9' * (sys.version_info < (3, 9)) or 0)"
)


def interpreter_problem(python: str, then_run: str = "") -> str | None:
    """Why a job's user could not run the hooks with this interpreter. Without root, jobs run as ourselves."""
    command = [python, "-I", "-S", "-B", "-c", f"{then_run}\n{_INTERPRETER_TEST}"]
    try:
        done = subprocess.run(
            command, capture_output=True, env={}, cwd="/", timeout=60, check=False, **as_user("nobody")
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return getattr(error, "strerror", None) or str(error)
    lines = done.stderr.decode(errors="replace").strip().splitlines()
    return (lines[-1] if lines else f"exit status {done.returncode}") if done.returncode else None


def install(layout: Layout, destdir: Path | None, python: str) -> None:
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
    files = list(_files(layout, python))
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
    print(f"Installed into {staged(layout.prefix)}. Next: {layout.command} list")


def _is_closed(folder: Path) -> bool:
    return folder.exists() and not folder.stat().st_mode & 0o001


def _files(layout: Layout, python: str) -> Iterator[tuple[Path, bytes, int]]:
    """Library first and snippets last, so that nothing points at a file that is not there yet."""

    def fitted(text: str) -> bytes:
        return fit(text, python, layout.lib, layout.libexec).encode()

    package = layout.lib / "condor_hooks"
    for source in sorted(PACKAGE.rglob("*.py")):
        yield package / source.relative_to(PACKAGE), source.read_bytes(), 0o644
    for folder in ("hooks", "condor_config.d"):
        for source in sorted(path for path in shipped(folder).iterdir() if path.is_file()):
            yield package / "shipped" / folder.replace(".", "_") / source.name, source.read_bytes(), 0o644
    for name in HOOKS:
        yield layout.libexec / name, fitted(hook_text(name)), 0o755
    yield layout.libexec / "job_exit_nowait", fitted(hook_text("job_exit")), 0o755
    yield layout.share / "job-finished.d/append-to-file", fitted(hook_text("append-to-file")), 0o755
    yield layout.command, fitted(_COMMAND), 0o755
    yield layout.prefix / "share/man/man1/condor-hooks.1", man_page().encode(), 0o644
    yield layout.prefix / "share/bash-completion/completions/condor-hooks", bash_completion().encode(), 0o644
    for name in SNIPPETS:
        yield layout.snippet(name), fitted((shipped("condor_config.d") / f"{name}.conf").read_text()), 0o644


def hook_text(name: str) -> str:
    text = (shipped("hooks") / name).read_text()
    if name != "job_wrapper":
        return text
    first_line = (
        "#!/bin/dash" if os.access(os.environ.get("CONDOR_HOOKS_DASH", "/bin/dash"), os.X_OK) else BASH_FIRST_LINE
    )
    return text.replace("#!/bin/sh", first_line, 1)


def uninstall(layout: Layout, destdir: Path | None) -> None:
    files = _read_manifest(_staged(layout.manifest, destdir))
    if _staged(layout.manifest, destdir).exists() and not files:
        raise UserError("this copy came in a package. Remove it with the package manager.")
    if not files:
        raise UserError(f"nothing is installed in {_staged(layout.prefix, destdir)}. Give the --prefix of the install.")
    try:
        if destdir is None:
            detach(layout)
            files = [path for path in files if path not in layout.exit_hooks]
        _remove([_staged(path, destdir) for path in files])
    except PermissionError as error:
        raise UserError(f"cannot remove {error.filename}. Run this as root.") from error
    for folder in (layout.lib, layout.share):
        shutil.rmtree(_staged(folder, destdir), ignore_errors=True)
    print(f"Removed condor-hooks from {_staged(layout.prefix, destdir)}.")


def detach(layout: Layout) -> None:
    """Before the files go: switch off this installation's snippets, and remove its exit hooks if that is safe."""
    if snippets.disable_all(layout) and has_htcondor():
        condor_tool("condor_reconfig")  # fails if no daemon runs, which is as good
    # A starter that cannot spawn its exit hook never finishes the job, and a reconfig does not make it forget.
    stats = (procfs.stat(pid) for pid in procfs.all_pids())
    if any(found and found.command == procfs.STARTER for found in stats):
        print(f"Running jobs may still call {layout.exit_hooks[0]}*. Delete those two files once the jobs have ended.")
    else:
        _remove(layout.exit_hooks)


def _staged(path: Path, destdir: Path | None) -> Path:
    return destdir / path.relative_to("/") if destdir else path


def _read_manifest(path: Path) -> list[Path]:
    return [Path(line) for line in path.read_text().splitlines()] if path.exists() else []


def _remove(files: list[Path]) -> None:
    for path in reversed(files):
        with contextlib.suppress(FileNotFoundError):
            path.unlink()
