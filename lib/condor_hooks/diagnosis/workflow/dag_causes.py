"""What goes wrong in a DAG without any job to show it: its file, a script, or a submission."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Container, Iterator

from ...dags import account as parts
from ...dags.account import Failure
from ...dags.dag import ACCOUNT, Dag
from ...dags.file import DagFile, Mistake, Script
from ...system.files import end_of, is_readable
from ...text import shell_line, short_path, shortened, some_of
from ..files import may, to_make_executable
from ..finding import FAILED, HELD, NOBODY, REMOVED, Finding

_LAST_WORDS = 3
_DIGITS = re.compile(r"\d+")


def findings(dag: Dag, told: Container[int], explained: Container[object]) -> Iterator[tuple[Finding, list[str]]]:
    """Each with its nodes. The clusters in `told` have findings of their own, as have the sub-DAGs in `explained`."""
    yield from _of_nodes(dag, told, explained)
    if finding := _of_the_whole(dag, told):
        yield finding, []


def mistakes_of(file: DagFile) -> list[Mistake]:
    if not (around := file.cycle()):
        return file.mistakes
    names = [node.name for node in (*around, around[0])]
    shown = " > ".join(names if len(names) < 9 else [*names[:4], "...", *names[-2:]])
    return [*file.mistakes, Mistake(around[0].place, f"these nodes wait for one another in a cycle: {shown}")]


def _of_the_whole(dag: Dag, told: Container[int]) -> Finding | None:
    account, name = dag.account, short_path(dag.path)

    def finding(state: str, cause: str, clause: str, evidence: list[str], fix: str = "") -> Finding:
        return Finding(state, cause, clause, evidence, fix, pending=1, subject=name)

    if dag.is_held and dag.clusters[-1] not in told:
        fix = f"See `condor-hooks why {dag.clusters[-1]}.0` on its access point."
        return finding(HELD, "dagman", ": DAGMan's own job", [], fix)
    if dag.has_run and not dag.has_ended:
        return None
    if not dag.has_run or (account and (account.parse_error or account.status == "CYCLE")):
        evidence = [
            f"In {place}, {what}{'' if what.endswith('?') else '.'}" for place, what in mistakes_of(dag.file)[:5]
        ]
        if not evidence and account:
            evidence = [
                "DAGMan says:",
                *(f"| {shortened(line)}" for line in account.parse_error or account.last_errors),
            ]
        return finding(FAILED, "dag_file", ": DAGMan cannot run it as it is written", evidence, "Correct the DAG file.")
    if not account or account.exit_status is None or account.status == "RM":
        return (
            None
            if dag.outer and account
            else dataclasses.replace(finding(REMOVED, "person", "before it had finished", []), whose=NOBODY)
        )
    if account.exit_status and not account.failures:
        evidence = [f"| {shortened(line)}" for line in account.last_errors]
        how = "it was halted" if account.status == "HALTED" else f"DAGMan exited with status {account.exit_status}"
        return finding(FAILED, "dagman", f": {how}", evidence, f"The rest is in {short_path(dag.beside(ACCOUNT))}.")
    return None


def _of_nodes(dag: Dag, told: Container[int], explained: Container[object]) -> Iterator[tuple[Finding, list[str]]]:
    failures = dag.account.failures if dag.account and not dag.is_starting else {}
    failures = {name: each for name, each in failures.items() if each.cluster not in told}
    failures = {name: each for name, each in failures.items() if not (each.cluster and (dag, name) in explained)}
    of_scripts = {name for name, each in failures.items() if each.part in (parts.PRE, parts.POST)}
    details = dag.file.details(of_scripts) if of_scripts else None
    scripts = {name: details.script_of(name, failures[name].part) for name in of_scripts} if details else {}
    alike: dict[object, list[str]] = {}
    for name, failure in failures.items():
        script = scripts.get(name)
        words = _DIGITS.sub("", " ".join(failure.words)).replace(_DIGITS.sub("", name), "")
        alike.setdefault((failure.part, failure.how, words, script and script.command.split()[0]), []).append(name)
    for names in alike.values():
        failure = failures[names[0]]
        if failure.part == parts.SUBMIT:
            finding = _of_submission(dag, names, failure)
        elif failure.part == parts.JOB:
            finding = Finding(
                FAILED, "dagman", f", as the job {failure.how}", ["Only DAGMan's account of it was read."]
            )
        else:
            finding = _of_script(dag, names[0], failure, scripts[names[0]])
        finding.pending, finding.noun = len(names), "DAG node"
        yield finding, names


def _of_submission(dag: Dag, names: list[str], failure: Failure) -> Finding:
    nodes = [dag.file.nodes[name] for name in names if name in dag.file.nodes]
    inline = dag.file.descriptions
    files = [str(inline[node.file].place) if node.file in inline else short_path(node.path) for node in nodes]
    files = list(dict.fromkeys(files))
    evidence = ["condor_submit says:", *(f"| {shortened(line)}" for line in failure.words)] if failure.words else []
    fix = "Correct that file."
    if nodes and nodes[0].file not in inline and not is_readable(nodes[0].path, dag.uid):
        fix = f"Put the file in place, or correct its name in {nodes[0].place}."
    return Finding(FAILED, "submit", f", as {some_of(files) or 'the job'} could not be submitted", evidence, fix)


def _of_script(dag: Dag, name: str, failure: Failure, script: Script | None) -> Finding:
    if not script or name not in dag.file.nodes:
        return Finding(FAILED, "script", f", as the {failure.part} script {failure.how}")
    folder, words = dag.file.nodes[name].folder, script.command.split()
    program = os.path.normpath(os.path.join(folder, words[0]))
    finding = Finding(FAILED, "script", f", as the {failure.part} script {short_path(program)} {failure.how}")
    finding.evidence.append(f"It is named in {script.line.place}.")
    if failure.how == "could not be started":
        _look_at_program(finding, program, dag.uid)
    elif said := _last_words(script, folder, name, failure.part, dag.uid):
        finding.evidence += [f"For {name} it ended so:", *(f"| {shortened(line)}" for line in said)]
        finding.fix = "Mend what the script complains of."
    elif script.debug_file:
        finding.evidence.append(f"It printed nothing into {script.debug_file}.")
    else:
        by_hand = shell_line([program, *(name if word.upper() in ("$JOB", "$NODE") else word for word in words[1:])])
        finding.evidence.append(f"DAGMan has not kept what it printed. To see that, run in {folder}: {by_hand}")
        finding.fix = "Mend the script. This keeps its last words from now on:"
        finding.lines = [f"SCRIPT DEBUG {os.path.basename(program)}.out ALL {script.line.rest}"]
        finding.file = f"in place of {script.line.place}"
    return finding


def _look_at_program(finding: Finding, program: str, uid: int) -> None:
    if not is_readable(program, uid):
        finding.fix = "Put the script in place, or correct its name."
    elif not may(program, os.X_OK, uid):
        finding.fix, finding.commands = "Make it executable.", to_make_executable(program, uid)
    else:
        finding.fix = "Check its #! line, and that it has Unix line ends."


def _last_words(script: Script, folder: str, node: str, part: str, uid: int) -> list[str]:
    """DAGMan puts a heading before each run of a script, as several may share the file."""
    text = end_of(os.path.join(folder, script.debug_file), uid) if script.debug_file else ""
    _, heading, section = text.rpartition(f"*** Node={node} Type={part} ")
    lines = section.partition("*** Node=")[0].splitlines()[1:] if heading else []
    return [line for line in lines if line.strip()][-_LAST_WORDS:]


def of_post_scripts(nodes: list[tuple[Dag, str]]) -> list[str]:
    """A POST script that fails after its job has failed only passes that on."""
    failures = (dag.account.failures.get(name) for dag, name in nodes if dag.account)
    hows = sorted({failure.how for failure in failures if failure and failure.part == parts.POST})
    return [f"The POST script then {some_of(hows)}."] if hows else []
