"""What the access point's files show of a transfer that failed: it may be mended already, or a name be misspelt."""

from __future__ import annotations

import errno
import os

from ...classads import format_value
from ...text import some_of
from ..files import may, meant_for, to_make_folders, to_make_readable
from ..finding import Edit, Finding
from ..job import Job
from .transfer import UNSHARED, file_error_in, is_opened_in_place

_NONE = '""'  # an empty value would mean every new file


def look_at_input(finding: Finding, jobs: list[Job]) -> None:
    errors = [file_error_in(job.stop.reason) for job in jobs]
    paths = [error.path for error in errors if error and not error.was_written and os.path.isabs(error.path)]
    if len(paths) < len(jobs) or not jobs[0].can_be_released:
        return
    if all(may(path, os.R_OK, job.uid) for job, path in zip(jobs, paths)):
        _is_in_order_here(finding, jobs, "each file is there, and can be read")
    elif len(set(paths)) == 1 and (meant := meant_for(paths[0], jobs[0].uid)):
        name = os.path.basename(paths[0])
        if _rewrite(finding, jobs, "TransferInput", "transfer_input_files", name, meant):
            finding.fix = f"Did you mean {meant}? If not, put the file in place, and only release the jobs."
    elif errors[0] and errors[0].errno == errno.EACCES:
        finding.commands = to_make_readable(sorted(set(paths)), jobs[0].uid)


def look_at_output(finding: Finding, jobs: list[Job]) -> None:
    errors = [error for job in jobs if (error := file_error_in(job.stop.reason))]
    if len(errors) < len(jobs) or not jobs[0].can_be_released or any(each.errno != errno.ENOENT for each in errors):
        return
    paths = sorted({error.path for error in errors})
    if not errors[0].was_written:
        if len(paths) == 1 and _rewrite(finding, jobs, "TransferOutput", "transfer_output_files", paths[0], None):
            finding.fix += " If you mend the program, a release will do. If it need not write the file, leave that out."
    elif all(map(os.path.isabs, paths)):
        folders = sorted({os.path.dirname(path) for path in paths})
        missing = [folder for folder in folders if not may(folder, os.F_OK, jobs[0].uid)]
        if missing and (commands := to_make_folders(missing, jobs[0].uid)):
            finding.fix, finding.commands = "Make the folder.", commands
        elif all(may(folder, os.W_OK, jobs[0].uid) for folder in folders):
            _is_in_order_here(finding, jobs, f"{some_of(folders)} is there")


def _is_in_order_here(finding: Finding, jobs: list[Job], how: str) -> None:
    """That proves it mended only if it was the access point that failed. A machine may lack the file system."""
    if any(is_opened_in_place(job.stop) for job in jobs):
        finding.evidence.append(f"On the access point, {how}.")
        finding.fix = f"If you have just mended that, a release will do. {UNSHARED}"
        finding.release_alone = None
    else:
        finding.fix = f"Now {how}."
        finding.release_alone = finding.is_automatic = True


def _rewrite(finding: Finding, jobs: list[Job], attribute: str, command: str, old: str, new: str | None) -> bool:
    """Gives a file of the jobs' list another name, or leaves it out. False if the list does not name it."""
    by_list: dict[str, list[Job]] = {}
    for job in jobs:
        names = [name.strip() for name in (job.ad[attribute] or "").split(",")]
        kept = [name if not f"/{name}".endswith(f"/{old}") else new and name.removesuffix(old) + new for name in names]
        if kept == names:
            return False
        by_list.setdefault(",".join(filter(None, kept)), []).append(job)
    for text, same in by_list.items():
        finding.edits.append(
            Edit(attribute, format_value(text).decode(errors="replace"), tuple(job.id for job in same))
        )
    if len(by_list) == 1:
        finding.lines = [f"{command} = {next(iter(by_list)) or _NONE}"]
    return True
