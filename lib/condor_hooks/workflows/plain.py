"""Jobs that no manager claims. A step is a batch name, or else a program."""

from __future__ import annotations

import re

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager
from .names import LONGEST_NAME, stem

ATTRIBUTES = Attributes(numbers=("ClusterId",), texts=("JobBatchName", "Cmd", "Args", "Arguments", "UserLog"))
SUBMIT_FILE = Manager("submit file")
MANAGERS = (SUBMIT_FILE,)

_INTERPRETER = re.compile(r"(^|/)(python[\d.]*|(ba|da|z|tc)?sh|Rscript|perl|julia|ruby|env)$")
_SCRIPT = re.compile(r"(?<!\S)[\w./+-]{1,200}\.(py|sh|bash|R|r|pl|jl|rb)(?!\S)")


def kind_of(ad: Ad) -> Kind:
    if ad["JobBatchName"] is not None:
        # With no program to go by, as in an event log, `align-3` and `align-4` are taken for one step.
        name = ad["JobBatchName"] if ad["Cmd"] is not None else _without_number(ad["JobBatchName"])
        return Kind(ad["Owner"], SUBMIT_FILE.name, name, "JobBatchName")
    if ad["Cmd"] is not None:
        return Kind(ad["Owner"], SUBMIT_FILE.name, _program(ad), "Cmd")
    if ad["UserLog"] is not None:
        return Kind(ad["Owner"], SUBMIT_FILE.name, stem(ad["UserLog"]) or "jobs", "UserLog")
    return Kind(ad["Owner"], SUBMIT_FILE.name, f"{ad['ClusterId'] or 0:.0f}", "ClusterId")


def _without_number(batch: str) -> str:
    name, _, number = batch.rpartition("-")
    return name if name and number.isdecimal() else batch


def _program(ad: Ad) -> str:
    """An interpreter is as many programs as it has scripts."""
    command: str = ad["Cmd"]
    arguments = ad["Arguments"] or ad["Args"]
    if arguments and _INTERPRETER.search(command[-20:]) and (script := _SCRIPT.search(arguments[:LONGEST_NAME])):
        return f"{command} {stem(script[0])}"
    return command
