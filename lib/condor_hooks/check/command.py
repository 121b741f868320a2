"""`condor-hooks check`: from its options to its output."""

from __future__ import annotations

import gc
import io
import json
import os
import re
import shutil
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..dags.dag import Dag
from ..diagnosis.remedy import LivePool
from ..diagnosis.submit_file import SubmitFile
from ..htcondor.bindings import classad
from ..pool.schedd import Schedd
from ..system.errors import UserError
from ..system.files import open_regular
from ..text import count_of, listed, shell_line, short_path, some_of, visible
from ..why.output import print_pasted, print_wrapped
from . import dag, files, lines, pool
from .expanding import Submission, expand
from .result import ERROR, WARNING, Mistake, Result

_MOST_BYTES = 64 << 20
_MOST_SHOWN, _MOST_LEFT_OUT = 30, 5
_STARTS_AS_A_DAG = re.compile(
    r"\A(\s*#.*\n)*\s*(JOB|NODE|SUBDAG|SPLICE|FINAL|SUBMIT.DESCRIPTION)\s+[^=\s]", re.IGNORECASE
)


def check(options: Namespace) -> int:
    classad()
    gc.disable()  # the jobs hold no cycles, and there may be very many
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    result = Result()
    submissions = _submissions(options, result)
    if shutil.which("condor_submit"):
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
            list(threads.map(expand, submissions))
        _check_jobs(submissions, LivePool(Schedd(options.name, options.pool)), result)
    else:
        result.leave_out("the jobs themselves, as condor_submit is not on the PATH")
        for submission in submissions:
            lines.check(submission, result)
    if options.json:
        print(json.dumps(_as_json(result)))
    else:
        _print(result, options.all)
    return int(any(mistake.level == ERROR for mistake in result.mistakes))


def _submissions(options: Namespace, result: Result) -> list[Submission]:
    names = [word for word in options.words if "=" not in word or os.path.exists(word)]
    if len(names) != 1:
        raise UserError("name one submit file or DAG, as in: condor-hooks check job.sub")
    path, given = Path(names[0]), [word for word in options.words if word not in names]
    try:
        # Root reads it as its owner, who chose what it names.
        uid = os.geteuid() or Dag.named(path).uid
        with open_regular(path, uid) as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. Name a submit file or a DAG.") from error
    text = data.decode("utf-8", "replace")
    given += [word for line in options.append or () for word in ("-append", line)]
    if path.suffix == ".dag" or _STARTS_AS_A_DAG.match(text[:100_000].lstrip("\ufeff")):
        if given:
            raise UserError("NAME=VALUE and -append are condor_submit's, and do not reach a DAG's nodes. Use VARS.")
        return dag.submissions_of(path, uid, result)
    if len(data) > _MOST_BYTES or b"\0" in data:
        raise UserError(f"{path} is no submit file: it is not text, or has over {_MOST_BYTES >> 20} MiB.")
    return [Submission(SubmitFile(os.path.abspath(path), text), os.getcwd(), uid, given)]


def _check_jobs(submissions: list[Submission], live: LivePool, result: Result) -> None:
    for submission in submissions:
        result.jobs += len(submission.jobs)
        lines.check(submission, result)
        files.check(submission, live.pool.slots if live.pool and live.pool.slots.all else None, result)
    lines.check_shared_outputs(submissions, result)
    if result.jobs:
        pool.check(submissions, live, result)


def _as_json(result: Result) -> dict[str, object]:
    findings = []
    for mistake in result.mistakes:
        fields = {
            "level": mistake.level,
            "cause": mistake.cause,
            "file": mistake.place.file,
            "line": mistake.place.line or None,
            "count": mistake.count or None,
            "nodes": mistake.nodes or None,
            "sentence": mistake.sentence,
            "evidence": mistake.evidence,
            "fix": mistake.fix or None,
            "lines": mistake.lines,
            "commands": list(map(shell_line, mistake.commands)),
        }
        findings.append({name: value for name, value in fields.items() if value is not None})
    machines = {"machines": min(result.machines)} if result.machines else {}
    return {"schema": 1, "jobs": result.jobs, **machines, "findings": findings, "left_out": result.left_out}


def _print(result: Result, shows_all: bool) -> None:
    mistakes = result.mistakes
    for mistake in mistakes if shows_all else mistakes[:_MOST_SHOWN]:
        _print_mistake(mistake)
    levels = [mistake.level for mistake in mistakes]
    found = listed([count_of(levels.count(level), level) for level in (ERROR, WARNING) if level in levels])
    summary = f"{found or 'Nothing wrong'} in {count_of(result.jobs)}" if result.jobs else found or "Nothing wrong"
    if result.machines and ERROR not in levels:
        fewest = min(result.machines)
        summary += f", which {'at least ' * (fewest < max(result.machines))}{count_of(fewest, 'machine')} would take"
    hidden = " --all shows every one." if len(mistakes) > _MOST_SHOWN and not shows_all else ""
    print_wrapped(f"{summary}.{hidden}", "")
    if result.left_out:
        shown = result.left_out if shows_all else result.left_out[:_MOST_LEFT_OUT]
        more = len(result.left_out) - len(shown)
        print_wrapped(f"Not checked: {'; '.join(shown)}{f'; and {more:,} more' if more else ''}.", "")


def _print_mistake(mistake: Mistake) -> None:
    line = f":{mistake.place.line}" if mistake.place.line else ""
    print_wrapped(f"{short_path(mistake.place.file)}{line}: {mistake.level}: {mistake.sentence}", "")
    if mistake.nodes:
        print_wrapped(f"{'Nodes' if len(mistake.nodes) > 1 else 'Node'}: {some_of(mistake.nodes)}", "  ")
    for text in (*mistake.evidence, *([f"Fix: {mistake.fix}"] if mistake.fix else ())):
        print_wrapped(text, "  ")
    print_pasted([*map(visible, mistake.lines), *map(shell_line, mistake.commands)])
    print()
