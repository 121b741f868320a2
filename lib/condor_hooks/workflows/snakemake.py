"""Snakemake, through its HTCondor plugin or a job script. A step is a rule."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager, Setting
from .names import LONGEST_NAME, is_plain, yaml_quoted

ATTRIBUTES = Attributes(texts=("JobBatchName", "Cmd", "Args", "Arguments", "UserLog"))

# The plugin ignores mem_mb, and lets these override request_memory and request_disk.
_OF_THE_PLUGIN = {"memory": "htcondor_request_mem_mb", "disk": "htcondor_request_disk_mb"}
_OF_A_JOB_SCRIPT = {"memory": "mem_mb", "disk": "disk_mb"}
_BATCH = re.compile(r"(.+?)-(\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_JOB_SCRIPT = re.compile(r"snakejob\.(\w+)\.[\w-]+\.sh")
_SIGNS = ("snakemake", "--snakefile", "--target-jobs")
_PROFILE = re.compile(r"--(?:workflow-)?profile[= ]+['\"]?([^\s'\"]+)")
_SNAKEFILE = re.compile(r"(?:\s-s|--snakefile)[= ]+['\"]?([^\s'\"]+)")
_HELD_TIMEOUT = re.compile(r"htcondor[-_]h[\w-]*\W+(\d{1,9})")  # a flag may be cut short
_USUAL_TIMEOUT = 4 * 3600


def kind_of(ad: Ad) -> Kind | None:
    words = f"{ad['Cmd']} {ad['Args']} {ad['Arguments']} {ad['UserLog']}"
    if "snakejob." in words and (script := _JOB_SCRIPT.search(words)):
        return Kind(ad["Owner"], JOB_SCRIPTS.name, script[1], "Cmd")
    if ad["JobBatchName"] is None or not any(sign in words for sign in _SIGNS):
        return None
    batch = _BATCH.fullmatch(ad["JobBatchName"][:LONGEST_NAME])
    return Kind(ad["Owner"], PLUGIN.name, batch[1], "JobBatchName") if batch else None


def _flag(names: Mapping[str, str], settings: Sequence[Setting]) -> list[str]:
    """One flag, as of several only the last counts."""
    words = [f"{rule}:{names[resource]}={mb}" for rule, resource, mb in settings if is_plain(rule)]
    return [f"--set-resources {' '.join(words)}"] if words else []


def profile(names: Mapping[str, str], settings: Sequence[Setting]) -> list[str]:
    """The same, as the lines of a profile's config.yaml."""
    by_rule: dict[str, list[str]] = {}
    for rule, resource, mb in settings:
        by_rule.setdefault(rule, []).append(f"    {names[resource]}: {mb}")
    lines = [line for rule, requests in by_rule.items() for line in (f"  {yaml_quoted(rule)}:", *requests)]
    return ["set-resources:", *lines] if lines else ["{}"]


def _manager(name: str, names: Mapping[str, str]) -> Manager:
    place = "at the end of the snakemake command"
    return Manager(name, "Snakemake rule", partial(_flag, names), names, place, names_steps=True, has_one_line=True)


def own_words(text: str) -> str:
    """What a rule's command or code printed, from among Snakemake's own lines around it. Any other text stays."""
    before, is_there, after = text.partition("\nRuleException:\n") if "Error in rule " in text else ("", "", "")
    if not is_there:
        return text
    printed = re.split(r"^    resources: .*\n", before, flags=re.MULTILINE)[-1]
    exception = re.split(r"^(?:\[\w{3} \w{3} |Error in rule |  File \")", after, flags=re.MULTILINE)[0]
    return printed if printed.strip() and exception.startswith("CalledProcessError") else exception


def held_timeout(command: Sequence[str]) -> int | None:
    """The shortest wait for a held job that the command or its profiles set. None if it does not name Snakemake."""
    line = " ".join(command)
    if "snakemake" not in line:
        return None
    names = [*_PROFILE.findall(line), *os.environ.get("SNAKEMAKE_PROFILE", "").split(), "default"]
    beside_snakefile = [Path(path).parent for path in _SNAKEFILE.findall(line)]
    places = [Path(), *(folder / "profiles" for folder in (Path(), Path("workflow"), *beside_snakefile))]
    places += [Path(os.environ.get("XDG_CONFIG_HOME", "~/.config"), "snakemake"), Path("/etc/xdg/snakemake")]
    profiles = [(place / name).expanduser() for place in places for name in names]
    files = [file for profile in profiles for file in (profile, *profile.glob("*.yaml")) if os.path.isfile(file)]
    texts = [line, *(file.read_text(errors="replace") for file in files)]
    return min((int(seconds) for text in texts for seconds in _HELD_TIMEOUT.findall(text)), default=_USUAL_TIMEOUT)


PLUGIN = replace(_manager("snakemake", _OF_THE_PLUGIN), may_fail_held_jobs=True)
JOB_SCRIPTS = replace(
    _manager("snakemake job script", _OF_A_JOB_SCRIPT),
    allows_no_rerun="Snakemake takes a job script's first exit status for its result",
)
MANAGERS = (PLUGIN, JOB_SCRIPTS)
