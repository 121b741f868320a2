"""A small job of our own, taken through the steps by which the starter runs any job. It runs as the user condor."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from ...classads import clean_text, format_ad
from ...htcondor.settings import Macro, Settings
from ...system.scripts import run_script
from ..software.containers import DOCKER_IMAGE
from ..verdicts import ROOT_PATH

EXECUTE = Macro("EXECUTE")
WRAPPER, STARTERS_WRAPPER = Macro("USER_JOB_WRAPPER"), Macro("STARTER.USER_JOB_WRAPPER")
RUNTIME, TEST_IMAGE, FORCED = Macro("SINGULARITY"), Macro("SINGULARITY_TEST_SANDBOX"), Macro("SINGULARITY_JOB")
DOCKER = Macro("DOCKER")
SETTINGS = (EXECUTE, WRAPPER, STARTERS_WRAPPER, RUNTIME, TEST_IMAGE, FORCED, DOCKER, DOCKER_IMAGE)

STEPS = SCRATCH, WRAPPED, CONTAINED, IN_DOCKER = "scratch folder", "wrapper", "container", "Docker container"
_EXIT_CODE = 37  # as that of the program in HTCondor's test image. No failure gives it by chance
_TIMEOUT = 20


class Result(NamedTuple):
    """A step can do neither: the site may not use it, or the node may be too busy to finish it."""

    has_worked: bool = False
    failure: str = ""


def site_forces_containers(settings: Settings) -> bool:
    return settings.raw(FORCED).lower() == "true"


def obstacle(settings: Settings) -> str:
    """What would stop anyone's job, and so needs no proof that it once worked."""
    wrapper = _sites_wrapper(settings)
    try:
        is_runnable = not wrapper or os.stat(wrapper).st_mode & 0o111
    except FileNotFoundError:
        is_runnable = False
    except OSError:  # its folder may be closed to us alone
        is_runnable = True
    return "" if is_runnable else clean_text(f"the wrapper {wrapper} is missing or not executable", 200)


def try_step(step: str, settings: Settings) -> Result:
    if not settings.raw(EXECUTE):
        return Result()
    try:
        with tempfile.TemporaryDirectory(prefix="condor-hooks-", dir=settings.raw(EXECUTE)) as folder:
            command = _command(step, Path(folder), settings)
            if not command:
                return Result()
            job = run_script(["/usr/bin/env", "--chdir", folder, *command], _environment(Path(folder)), _TIMEOUT)
    except TimeoutError:
        return Result()
    except OSError as error:
        return Result(failure=clean_text(f"the {step} failed: {error}", 200))
    if job.status == _EXIT_CODE:
        return Result(has_worked=True)
    return Result(failure=clean_text(f"the {step} failed with status {job.status}. {job.stderr}".strip(), 200))


def _command(step: str, folder: Path, settings: Settings) -> list[str]:
    if step == SCRATCH:
        program = folder / "job"
        program.write_text(f"#!/bin/sh\nexit {_EXIT_CODE}\n")
        program.chmod(0o755)
        return [str(program)]
    if step == WRAPPED:
        wrapper = _sites_wrapper(settings)
        return [wrapper, "/bin/sh", "-c", f"exit {_EXIT_CODE}"] if wrapper else []
    if step == IN_DOCKER:
        docker, image = settings.raw(DOCKER).split(), settings.text(DOCKER_IMAGE)
        options = ["run", "--rm", "--pull=never", "--network=none", "--entrypoint=", image]
        return [*docker, *options, "/bin/sh", "-c", f"exit {_EXIT_CODE}"] if docker and image else []
    runtime, image = settings.raw(RUNTIME), settings.raw(TEST_IMAGE)
    return [runtime, "exec", "--contain", image, "/exit_37"] if runtime and os.path.isdir(image) else []


def _sites_wrapper(settings: Settings) -> str:
    """Ours only passes a job on to the site's, and fails none unless it is missing."""
    first = settings.raw(STARTERS_WRAPPER)
    is_ours = os.path.basename(first) == "job_wrapper" and os.access(first, os.X_OK)
    return first if first and not is_ours else settings.raw(WRAPPER)


def _environment(folder: Path) -> dict[str, str]:
    """What a wrapper can count on from the starter."""
    (folder / ".job.ad").write_bytes(format_ad({"ClusterId": 0, "ProcId": 0, "Owner": "condor", "JobUniverse": 5}))
    (folder / ".machine.ad").write_bytes(format_ad({"Name": "condor-hooks", "Cpus": 1}))
    folders = ("_CONDOR_SCRATCH_DIR", "_CONDOR_JOB_IWD", "HOME", "TMPDIR", "TMP", "TEMP")
    return {
        **ROOT_PATH,
        **dict.fromkeys(folders, str(folder)),
        "_CONDOR_JOB_AD": str(folder / ".job.ad"),
        "_CONDOR_MACHINE_AD": str(folder / ".machine.ad"),
        "_CONDOR_WRAPPER_ERROR_FILE": str(folder / ".job_wrapper_failure"),
    }
