"""`condor-hooks meter`: a job brings the meter along, as one small file that starts the job's own program."""

from __future__ import annotations

import io
import os
import shlex
import shutil
import sys
import zipfile
from pathlib import Path
from typing import NoReturn

from ..htcondor.site import Site, has_htcondor
from ..system.errors import UserError
from ..system.layout import PACKAGE, write_atomically

METER = ".condor-hooks-meter"
IS_A_DRY_RUN = "CONDOR_HOOKS_DRY_RUN"  # `check` sets this, as it may write nothing
_SUBMITS_INLINE_THROUGH_US, _MOST_NESTED = (24, 1, 0), 8
_HERE = Path(__file__).parent
# All that meter/carried.py imports. A test runs it, and so shows if something is missing.
_CARRIED = (
    *("__init__.py", "chirp.py", "classads/__init__.py", "classads/printing.py", "classads/reading.py"),
    *("htcondor/__init__.py", "htcondor/codes.py", "htcondor/hazards.py", "meter/*.py", "meter/wrapper/*.py"),
    *(
        "record/*.py",
        "system/__init__.py",
        "system/procfs.py",
        "system/syslog.py",
        "system/scripts.py",
        "usage/**/*.py",
    ),
)
_MAIN = """\
import os, sys
try:
    from condor_hooks.meter.carried import main
except BaseException:
    os.execvp(sys.argv[1], sys.argv[1:])
main(sys.argv[1:])
"""


def print_lines() -> None:
    """If the meter cannot be put in place, the jobs run without it."""
    if os.environ.get(IS_A_DRY_RUN):
        return
    try:
        print(_lines(_place_meter()), end="")
    except UserError as error:
        print(f"warning : {error} The jobs run without the meter.")


def run_metered(command: list[str]) -> NoReturn:
    """Whatever runs condor_submit from here on gets ours, which adds the line. DAGMan is told to run it too."""
    if not (real := os.environ.get("CONDOR_HOOKS_REAL_SUBMIT") or shutil.which("condor_submit")):
        raise UserError("condor_submit is not on the PATH. Run this on an access point.")
    _place_meter()
    # An older DAGMan refuses an inline description unless it submits directly, and then it passes us by.
    is_direct = Site().version < _SUBMITS_INLINE_THROUGH_US and any(map(_has_inline_nodes, command[1:]))
    if is_direct:
        print(
            "condor-hooks: on this HTCondor, a DAG that has inline descriptions runs without the meter. "
            "Put them in submit files.",
            file=sys.stderr,
        )
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "condor-hooks/bin")
    start = (
        f"import sys; sys.path.insert(0, {str(PACKAGE.parent)!r}); from condor_hooks.carrying import submit; submit()"
    )
    script = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-c", start, real])} "$@"\n'
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "condor_submit", script.encode(errors="surrogateescape"), 0o755)
        environment = {
            "PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}",
            "CONDOR_HOOKS_REAL_SUBMIT": real,
            "_CONDOR_DAGMAN_USE_DIRECT_SUBMIT": str(is_direct),
            "_CONDOR_DAGMAN_CONDOR_SUBMIT_EXE": str(folder / "condor_submit"),
        }
        os.execvpe(command[0], command, {**os.environ, **environment})
    except OSError as error:
        raise UserError(f"cannot run {command[0]}: {error.strerror}: {error.filename}.") from error


def _has_inline_nodes(path: str, folder: str = ".", depth: int = 0) -> bool:
    from ..dags.file import DagFile  # `submit` runs for each node, and does without it

    if depth > _MOST_NESTED or not os.path.isfile(path):
        return False
    dag = DagFile(os.path.abspath(path), os.path.abspath(folder), os.geteuid())
    inner = (node for node in dag.nodes.values() if node.kind == "SUBDAG")
    return bool(dag.descriptions) or any(_has_inline_nodes(node.path, node.folder, depth + 1) for node in inner)


def submit() -> NoReturn:
    """Stands in for condor_submit, whose path and arguments are ours. Its -append takes no `include`."""
    real, *words = sys.argv[1:]
    try:
        lines = [line.strip() for line in _lines(_place_meter()).splitlines() if not line.strip().startswith("#")]
        ours = ["-append", "\n".join(lines)]
    except Exception as error:
        print(f"condor-hooks: the jobs run without the meter: {error}", file=sys.stderr)
        ours = []
    last = words.index("-queue") if "-queue" in words else len(words)  # it takes all that follows
    os.execv(real, [real, *words[:last], *ours, *words[last:]])


def _place_meter() -> Path:
    """In the folder that is submitted from, as that is one which the workers share if they share any."""
    path, content = Path.cwd() / METER, _meter()
    if any(char in str(path) for char in '"\\,$\n'):
        raise UserError(f"the name of {path.parent} cannot stand in a submit file.")
    try:
        if not path.is_file() or path.read_bytes() != content:
            write_atomically(path, content, 0o755)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}.") from error
    return path


def _meter() -> bytes:
    """A shell script, followed by an archive that Python can run. That is not compressed, so it needs no zlib."""
    file = io.BytesIO((_HERE / "start.sh").read_bytes())
    file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), _MAIN)
        for path in sorted({path for pattern in _CARRIED for path in PACKAGE.glob(pattern)}):
            archive.writestr(zipfile.ZipInfo(str(path.relative_to(PACKAGE.parent))), path.read_bytes())
    return file.getvalue()


def _lines(meter: Path) -> str:
    site = Site() if has_htcondor() else None
    # Where this setting does not exist yet, HTCondor behaves as if it were true.
    sends_absolute = site and site.is_off("SUBMIT_CONTAINER_NEVER_XFER_ABSOLUTE_CMD", "SUBMIT")
    values = {
        "@METER@": str(meter),
        "@FOLDER@": str(meter.parent),
        "@SENDS_ABSOLUTE@": "true" if sends_absolute else "false",
        "@TRANSFERS@": (site and site.get("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES", "SUBMIT")) or "IF_NEEDED",
    }
    text = (_HERE / "lines.sub").read_text()
    for mark, value in values.items():
        text = text.replace(mark, value)
    return text
