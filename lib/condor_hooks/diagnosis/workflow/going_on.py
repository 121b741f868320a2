"""How to go on with a DAG that has failed."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ...dags.dag import Dag
from ...system.files import is_readable
from ...text import count_of

# condor_submit_dag passes these on to DAGMan, and so its account shows them.
_WITH_A_VALUE = ("-MaxIdle", "-MaxJobs", "-MaxPre", "-MaxPost", "-Config", "-Priority", "-Outfile_dir")
_WITHOUT = ("-UseDagDir", "-AlwaysRunPost", "-Import_env")


def after(dag: Dag, done: int, has_ended: bool) -> tuple[str, list[Sequence[str]]]:
    """A sentence, and the commands that follow it."""
    if not has_ended:
        return "DAGMan goes on with the nodes that it can run. Once it has ended, this says how to run the others.", []
    is_rescued = dag.rescue_file is not None
    start = "If it is to finish" if dag.account and dag.account.status == "RM" else "When that is mended"
    if is_rescued:
        skips = f", which skips the {count_of(done, 'node')} done" if done else ""
        sentence = f"{start}, go on from {dag.rescue_file}{skips}:"
    else:
        sentence = f"{start}, submit it{' from the start, as there is no rescue file' if done else ''}:"
    if is_rescued and is_readable(
        dag.path.with_suffix(".info.json"), dag.uid
    ):  # bps keeps its own notes on a run there
        return sentence, [["bps", "restart", "--id", str(dag.path.parent)]]
    # With a rescue file, -force would throw away what is done. Without one, the last run's files are in the way.
    force = ["-force"] if not is_rescued and dag.beside(".condor.sub").exists() else []
    files = (dag.account.option("-Dag") if dag.account else []) or [os.path.relpath(dag.path, dag.folder)]
    submit = ["condor_submit_dag", *force, *_options_of(dag), *files]
    return sentence, [submit] if os.path.realpath(dag.folder) == os.getcwd() else [["cd", str(dag.folder)], submit]


def _options_of(dag: Dag) -> list[str]:
    if not (account := dag.account):
        return []
    options = [word for name in _WITH_A_VALUE for value in account.option(name) for word in (name.lower(), value)]
    options += [name.lower() for name in _WITHOUT if name.lower() in map(str.lower, account.arguments)]
    batch = account.workflow.get("batch-name", "")
    if batch and not re.search(r"\+\d+$", batch):
        options += ["-batch-name", batch]
    for name in ("accounting_group", "accounting_group_user"):
        options += ["-append", f"{name} = {account.workflow[name]}"] if name in account.workflow else []
    return options
