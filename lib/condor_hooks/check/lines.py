"""Lines of a submit file that HTCondor refuses, that do nothing, or that do not do what was meant."""

from __future__ import annotations

import difflib
import os
import re
from collections import Counter

from ..dags.file import Place
from ..text import short_path, shortened
from .expanding import MOST_JOBS, Submission
from .result import ERROR, WARNING, Mistake, Result

_COMMON_COMMANDS = """
    accounting_group accounting_group_user arguments batch_name concurrency_limits container_image docker_image
    environment error executable getenv hold initialdir input log max_idle max_materialize max_retries notification
    notify_user on_exit_hold on_exit_remove output periodic_hold periodic_release periodic_remove priority rank
    request_cpus request_disk request_gpus request_memory require_gpus requirements should_transfer_files
    stream_error stream_output transfer_executable transfer_input_files transfer_output_files transfer_output_remaps
    universe when_to_transfer_output
""".split()  # noqa: SIM905
# A bare number up to this was hardly meant in the unit that HTCondor takes it in.
_SURELY_GIGABYTES = {"request_memory": (16, "MB"), "request_disk": (100, "KB")}
_OF_A_FILE = re.compile(r"No such|[Cc]an't open|does not exist")


def check(submission: Submission, result: Result) -> None:
    if submission.complaint:
        _refusal(submission, result)
    file = submission.file
    for found in filter(None, map(file.find, submission.unused)):
        # A variable that this run happens not to use is no mistake.
        meant = difflib.get_close_matches(found.name.lower(), _COMMON_COMMANDS, 1, 0.85)
        if meant and meant[0] != found.name.lower():
            what = f"{found.name} is no command of condor_submit's, so the line does nothing."
            result.add(Mistake(WARNING, "unused", found.place, what, fix=f"Did you mean {meant[0]}?"))
    for name in submission.undefined:
        place = next(each.place for each in file.assignments if f"$({name})" in each.value)
        known = [*(each.name for each in file.assignments), "Process", "Cluster"]
        known += [macro for node in submission.nodes[:1] for macro in node.macros]
        meant = difflib.get_close_matches(name, known, 1, 0.75)
        fix = f"Did you mean $({meant[0]})?" if meant else f"Set it, or write $({name}:) if it may be empty."
        if name.upper() in ("JOB", "NODE_NAME", "RETRY"):
            fix = "DAGMan sets it. If this is a node's file, check its DAG."
        result.add(Mistake(WARNING, "macro", place, f"$({name}) is not defined, so it stands for nothing.", fix=fix))
    for command, (most, unit) in _SURELY_GIGABYTES.items():
        if (given := file.find(command)) and given.value.isdecimal() and 0 < int(given.value[:9]) <= most:
            what = f"{given.name} = {given.value} asks for {given.value} {unit}."
            line = f"{command} = {given.value} GB"
            result.add(Mistake(WARNING, "unit", given.place, what, fix="If gigabytes were meant:", lines=[line]))


def check_shared_outputs(submissions: list[Submission], result: Result) -> None:
    """Jobs of a DAG that run one after another may well take turns at a file, so only a file's own jobs count."""
    for submission in submissions:
        for attribute, command in (("out", "output"), ("err", "error")):
            jobs = () if submission.may_be_made and submission.nodes else submission.jobs
            paths = Counter((job.string("iwd") or "", job.string(attribute) or os.devnull) for job in jobs)
            shared = [(path, count) for path, count in paths.items() if count > 1 and _is_a_plain_file(path[1])]
            for (folder, name), count in shared[:1]:
                path = short_path(os.path.join(folder, name))
                what = f"would write one {command} file, {path}, and only the last is kept"
                fix = f"Put {'$(JOB)' if len(submission.nodes) > 1 else '$(Process)'} into its name."
                result.add(Mistake(WARNING, "shared_output", submission.place_of(command), what, fix=fix, count=count))


def _is_a_plain_file(name: str) -> bool:
    """The parallel universe numbers its nodes' files later, and $$() is filled in at the match."""
    return not name.startswith("/dev/") and "$$(" not in name and "#pArAlLeLnOdE#" not in name


def _refusal(submission: Submission, result: Result) -> None:
    said, file = submission.complaint, submission.file
    if "-maxjobs" in said or "would exceed" in said:
        result.leave_out(f"the jobs of {short_path(file.path)} after the first {MOST_JOBS:,}")
        return
    if submission.may_be_made and _OF_A_FILE.search(said):
        result.leave_out(f"{short_path(file.path)}, which needs something that is not there yet")
        return
    evidence = [f"| {shortened(line.strip())}" for line in said.splitlines() if line.strip()][:6]
    fix = ""
    if file.text.startswith("\ufeff"):
        fix = "It begins with a byte-order mark. Save it as UTF-8 without one."
    queues_nothing = "no jobs queued" in said and "ERROR" not in said
    what = "It queues no jobs." if queues_nothing else "condor_submit refuses it:"
    nodes = [node.name for node in submission.nodes[min(len(submission.jobs), len(submission.nodes) - 1) :][:1]]
    result.add(Mistake(ERROR, "submit", _place_of(submission), what, evidence, fix, nodes=nodes))


def _place_of(submission: Submission) -> Place:
    """Of a bad value condor_submit gives only the queue line, but it quotes the command."""
    file = submission.file
    quoted = re.findall(r"^\s*\+?(\w+) = ", submission.complaint, re.MULTILINE)
    quoted += ["initialdir"] if "No such directory" in submission.complaint else []
    if named := next(filter(None, (file.find(name) or file.find(f"+{name}") for name in quoted)), None):
        return named.place
    line = re.search(r"on Line (\d+)", submission.complaint)
    return Place(file.path, file.lines_before + int(line[1]) if line else 0)
