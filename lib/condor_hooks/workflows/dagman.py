"""DAGMan. A DAG may have a submit file for each step, for each node, or one for all, so the node's name counts too."""

from __future__ import annotations

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager
from .names import LONGEST_NAME, before_first_digit, stem

ATTRIBUTES = Attributes(texts=("DAGNodeName", "JobSubmitFile", "Cmd"))
DAGMAN = Manager("dagman", "DAG step (a node's name or submit file, up to its first digit)")
MANAGERS = (DAGMAN,)


def kind_of(ad: Ad) -> Kind | None:
    if ad["DAGNodeName"] is None:
        return None
    node = ad["DAGNodeName"].rpartition("+")[2][:LONGEST_NAME]  # a splice's name comes before the +
    submit_file, program = stem(ad["JobSubmitFile"]), stem(ad["Cmd"])
    step = before_first_digit(node)
    if submit_file and (node.startswith(submit_file) or step in ("", node)):
        step = submit_file
    elif step == node and (not program or node.startswith(program)):
        # Nothing else names the step, as in an event log. In `align_liver` the last word is then the data's name.
        step = node.rpartition("_")[0] or node
    if program not in ("", step):
        step = f"{step} ({program})".lstrip()
    return Kind(ad["Owner"], DAGMAN.name, step, "DAGNodeName")
