"""A DAG's own mistakes, and the submissions that its nodes would make."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ..dags.file import DagFile, Details, Place
from ..dags.file import Node as DagNode
from ..diagnosis.files import first_bytes, has_crlf_first_line, may, meant_for, to_make_executable
from ..diagnosis.submit_file import submit_file_of
from ..diagnosis.workflow.dag_causes import mistakes_of
from ..text import as_sentence, count_of, short_path
from .expanding import Node, Submission, can_take_many_nodes
from .result import ERROR, WARNING, Mistake, Result

_MOST_NESTED, _MOST_RUNS, _NODES_A_RUN = 8, 1000, 10_000
_OF_DAGMAN = {"RETRY": "0", "MAX_RETRIES": "0", "DAG_STATUS": "0", "FAILED_COUNT": "0", "DAGManJobId": "1"}
_OF_DAGMAN |= {"DAG_PARENT_NAMES": "parents", "+DAGManJobId": "1"}


def submissions_of(path: Path, uid: int, result: Result) -> list[Submission]:
    """DAGMan takes the names in a DAG from the folder in which it is submitted, so that is the caller's."""
    submissions = list(_of_dag(os.path.abspath(path), os.getcwd(), uid, (), False, result))
    if rest := submissions[_MOST_RUNS:]:
        nodes = count_of(sum(len(each.nodes) for each in rest), "node")
        result.leave_out(f"the jobs of {nodes}, as only {_MOST_RUNS:,} submit files are expanded")
    return submissions[:_MOST_RUNS]


def _of_dag(
    path: str, folder: str, uid: int, trail: tuple[str, ...], may_be_made: bool, result: Result
) -> Iterator[Submission]:
    dag = DagFile(path, folder, uid)
    for place, what in mistakes_of(dag):
        # An earlier node may write a sub-DAG anew.
        result.add(Mistake(WARNING if may_be_made else ERROR, "dag_file", place, as_sentence(what)))
    details = dag.details()
    later = dag.descendants(dag.nodes, 1)
    alike: dict[object, Submission] = {}
    for name, node in dag.nodes.items():
        if name in dag.without_job:
            continue
        is_later = may_be_made or name in later or node.kind == "FINAL"
        _check_scripts(node, details, uid, is_later, result)
        is_made = is_later or details.script_of(name, "PRE") is not None
        if node.kind == "SUBDAG":
            yield from _of_sub_dag(node, uid, trail, is_made, result)
            continue
        macros = {
            **_OF_DAGMAN,
            "JOB": name,
            "NODE_NAME": name,
            "+DAGNodeName": '"$(JOB)"',
            **details.variables_of(name),
        }
        described = Node(" > ".join((*trail, name)), macros, details.appended_of(name))
        key = node.file, node.folder, is_made, tuple(macros), described.appended
        if (same := alike.get(key)) and len(same.nodes) < _NODES_A_RUN:
            same.nodes.append(described)
        elif (file := submit_file_of(node, dag, uid)) and os.path.isdir(node.folder):
            is_inline = node.file in dag.descriptions
            submission = Submission(file, node.folder, uid, (), [described], is_inline, is_made)
            if can_take_many_nodes(file):
                alike[key] = submission
            yield submission
        else:
            _missing(node.path, "submit", "The submit file", node.place, described.name, uid, is_made, result)


def _of_sub_dag(node: DagNode, uid: int, trail: tuple[str, ...], is_made: bool, result: Result) -> Iterator[Submission]:
    if len(trail) >= _MOST_NESTED:
        result.leave_out(f"sub-DAGs more than {_MOST_NESTED} deep")
    elif may(node.path, os.R_OK, uid):
        yield from _of_dag(node.path, node.folder, uid, (*trail, node.name), is_made, result)
    else:
        _missing(node.path, "dag_file", "The sub-DAG", node.place, node.name, uid, is_made, result)


def _check_scripts(node: DagNode, details: Details, uid: int, is_later: bool, result: Result) -> None:
    for kind in ("PRE", "POST") if details.scripts else ():
        if not (script := details.script_of(node.name, kind)):
            continue
        program, place = os.path.normpath(os.path.join(node.folder, script.command.split()[0])), script.line.place
        name = f"The {kind} script"
        if not may(program, os.F_OK, uid):
            _missing(program, "script", name, place, node.name, uid, is_later, result)
        elif not may(program, os.X_OK, uid):
            what = f"{name} {short_path(program)} is not executable."
            commands = to_make_executable(program, uid)
            result.add(Mistake(ERROR, "script", place, what, commands=commands, nodes=[node.name]))
        elif has_crlf_first_line(program, uid) or not first_bytes(program, uid).startswith((b"#!", b"\x7fELF")):
            what = f"{name} {short_path(program)} cannot start: it needs a #! line, and Unix line ends."
            result.add(Mistake(ERROR, "script", place, what, nodes=[node.name]))


def _missing(
    path: str, cause: str, name: str, place: Place, node: str, uid: int, is_made: bool, result: Result
) -> None:
    """An earlier node often writes a sub-DAG, but seldom a submit file or a script."""
    meant = meant_for(path, uid)
    if is_made and not meant and cause == "dag_file":
        result.leave_out(f"{short_path(path)}, which is not there yet")
        return
    what = f"{name} {short_path(path)} does not exist{', unless an earlier node makes it' if is_made else ''}."
    fix = f"Did you mean {meant}?" if meant else "Put it in place, or correct its name."
    result.add(Mistake(WARNING if is_made else ERROR, cause, place, what, fix=fix, nodes=[node]))
