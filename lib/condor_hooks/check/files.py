"""Files that the jobs need and that are not there, and programs that cannot start."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache

from ..diagnosis.causes import folded
from ..diagnosis.causes.executable import for_crlf, for_errno
from ..diagnosis.causes.reasons import Told
from ..diagnosis.files import first_bytes, has_crlf_first_line, may, meant_for, to_make_folders, to_unix_line_ends
from ..htcondor import codes
from ..htcondor.hazards import Version
from ..htcondor.site import Site
from ..pool.slots import Slots
from ..text import short_path, some_of
from .expanding import Job, Submission
from .result import ERROR, WARNING, Mistake, Result

# What an ELF file's header says that it is for, and the values of Arch that can run that.
_ARCHITECTURES = {3: ("INTEL", "X86_64"), 62: ("X86_64",), 183: ("AARCH64",), 21: ("PPC64LE", "PPC64"), 40: ("ARM",)}
_ON_THIS_MACHINE = (str(codes.SCHEDULER), str(codes.LOCAL))
_CAUSES = {
    "executable": ("exec", "executable"),
    **dict.fromkeys(("input", "transfer_input_files"), ("input", "input file")),
    **dict.fromkeys(("output", "error", "log"), ("output", "folder")),
}
_MAKES_THE_LOGS_FOLDER = (24, 12, 0)
_may = lru_cache(maxsize=1 << 16)(may)


def check(submission: Submission, slots: Slots | None, result: Result) -> None:
    missing: dict[tuple[str, str], dict[str, list[Job]]] = {}
    programs: dict[str, list[Job]] = {}
    for job in submission.jobs:
        for command, level, path in _needed(job, slots):
            # A folder that many write to may be closed to reading, and it need only be entered.
            if not _may(path, os.X_OK if _CAUSES[command][1] == "folder" else os.R_OK, submission.uid):
                missing.setdefault((command, level), {}).setdefault(path, []).append(job)
        if program := _program_of(job, submission):
            programs.setdefault(program, []).append(job)
    for (command, level), jobs_by_path in missing.items():
        _report_missing(submission, command, level, jobs_by_path, result)
    absent = {path: jobs for path, jobs in programs.items() if not _may(path, os.F_OK, submission.uid)}
    if absent:
        _report_missing(submission, "executable", ERROR, absent, result)
    for program in programs.keys() - absent.keys():
        _check_program(submission, program, programs[program], result)


def _needed(job: Job, slots: Slots | None) -> Iterator[tuple[str, str, str]]:
    """The command that names each file or folder, how bad its absence is, and its path."""
    folder, transfers = job.string("iwd") or "", job.string("shouldtransferfiles")
    if job.text("jobuniverse") == str(codes.GRID):
        return
    sharing = _share_of_slots_with_our_files(job, slots) if transfers == "IF_NEEDED" else float(transfers != "YES")
    if transfers != "NO" and job.text("jobuniverse") not in _ON_THIS_MACHINE:
        # On a machine that shares this file system, HTCondor transfers nothing and so misses nothing.
        for name in (job.string("transferinput") or "").split(","):
            if _is_a_path(name := name.strip()):
                yield "transfer_input_files", WARNING if sharing else ERROR, os.path.join(folder, name)
    if _is_a_path(name := job.string("in") or "") and (job.text("transferin") != "false" or transfers == "NO"):
        yield "input", ERROR, os.path.join(folder, name)
    if (log := job.string("userlog")) and _version() < _MAKES_THE_LOGS_FOLDER:
        yield "log", WARNING, os.path.dirname(os.path.join(folder, log))
    for attribute, command in (("out", "output"), ("err", "error")):
        is_ours = job.text(f"transfer{attribute}") != "false" and not job.text("outputdestination")
        if is_ours and _is_a_path(name := job.string(attribute) or "") and "/" in name:
            # HTCondor makes the folder when it brings the file back, but not for a job that writes it in place.
            in_place = 1 if job.text(f"stream{attribute}") == "true" else sharing
            if in_place:
                yield command, ERROR if in_place == 1 else WARNING, os.path.dirname(os.path.join(folder, name))


@cache
def _version() -> Version:
    return Site().version


def _is_a_path(name: str) -> bool:
    return bool(name) and name != os.devnull and "://" not in name and "$$(" not in name


def _share_of_slots_with_our_files(job: Job, slots: Slots | None) -> float:
    """With no pool to ask, some may have them."""
    return (
        len(slots.by_text("filesystemdomain").get(job.text("filesystemdomain"), ())) / slots.all.bit_length()
        if slots
        else 0.5
    )


def _program_of(job: Job, submission: Submission) -> str | None:
    """Only one that comes from this machine can be looked at."""
    name = job.string("cmd") or ""
    is_from_here = job.text("transferexecutable") != "false" or job.text("jobuniverse") in _ON_THIS_MACHINE
    if not _is_a_path(name) or not (is_from_here or submission.lacks_executable):
        return None
    return None if job.text("jobuniverse") == "13" else os.path.join(submission.folder, name)  # a VM's is only a label


def _report_missing(
    submission: Submission, command: str, level: str, jobs_by_path: dict[str, list[Job]], result: Result
) -> None:
    paths = list(jobs_by_path)
    meant = meant_for(paths[0], submission.uid) if len(paths) == 1 else None
    if submission.may_be_made and not (meant and command == "executable"):
        return
    names = [short_path(path) for path in paths]
    are_alike = len({re.sub(r"\d+", "0", name) for name in names}) == 1
    name, variants = folded(names) if are_alike else (some_of(names), [])
    cause, thing = _CAUSES[command]
    is_there = _may(paths[0], os.F_OK, submission.uid)
    is_sure = level == ERROR and not submission.may_be_made
    effect = "would write no log" if command == "log" else "would not run" if is_sure else "may not run"
    what = f"{effect}, because the {thing}{'' if are_alike else 's'} {name} "
    what += "cannot be read" if is_there else "does not exist" if are_alike else "do not exist"
    mistake = Mistake(ERROR if is_sure else WARNING, cause, submission.place_of(command), what)
    mistake.evidence = [f"* stands for {some_of(variants, 6)}."] if variants else []
    jobs = {id(job): job for of_path in jobs_by_path.values() for job in of_path}.values()
    mistake.count, mistake.nodes = len(jobs), list(dict.fromkeys(job.node for job in jobs if job.node))
    if meant:
        mistake.fix = f"Did you mean {meant}?"
    elif thing == "folder" and len(paths) < 10 and (commands := to_make_folders(paths, submission.uid)):
        mistake.fix, mistake.commands = "Make it.", commands
    else:
        mistake.fix = "Put it in place, or correct its name."
    result.add(mistake)


def _check_program(submission: Submission, program: str, jobs: list[Job], result: Result) -> None:
    job, name, commands = jobs[0], short_path(program), []
    requirements, start = (job.text("requirements") or "").upper(), first_bytes(program, submission.uid)
    is_for_linux = 'OPSYS == "LINUX"' in requirements and "WINDOWS" not in requirements
    if job.text("jobuniverse") != str(codes.VANILLA) or not is_for_linux or not start:
        return
    told: Told | None = None
    level = WARNING if submission.may_be_made and start.startswith(b"\x7fELF") else ERROR
    if has_crlf_first_line(program, submission.uid):
        told, commands = for_crlf(name), to_unix_line_ends(program, submission.uid)
    elif not start.startswith((b"#!", b"\x7fELF")):
        # A container's runtime starts it through a shell, which takes it for a script.
        is_contained = any(map(job.text, ("containerimage", "dockerimage", "singularityimage")))
        told = None if is_contained else for_errno(name, errno.ENOEXEC)
    elif start.startswith(b"\x7fELF") and "ARCH ==" in requirements:
        fit = _ARCHITECTURES.get(int.from_bytes(start[18:20], "little"))
        if fit and not any(f'"{each}"' in requirements for each in fit):
            told = Told(f"because {name} is built for {fit[0]}", "Build it for the machines, or ask for that Arch.")
    if told:
        nodes = list(dict.fromkeys(job.node for job in jobs if job.node))
        place, what = submission.place_of("executable"), f"would not start, {told.clause}"
        result.add(Mistake(level, "exec", place, what, fix=told.fix, commands=commands, count=len(jobs), nodes=nodes))
