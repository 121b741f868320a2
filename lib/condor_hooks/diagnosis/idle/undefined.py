"""Requirements use a name that no machine defines: a typo, or software that nobody probes."""

from __future__ import annotations

import difflib
import re

from ...pool.evaluator import Clause
from ...pool.match import Condition, Match
from ...pool.names import renamed
from ..finding import IDLE, SITE, Finding
from ..requirements import Change

# condor_submit adds these by itself.
_FEATURES = {
    "hasdocker": "Docker",
    "hassingularity": "Apptainer",
    "hascontainer": "a container runtime",
    "hassif": "an Apptainer that runs .sif images",
    "hassandboximage": "an Apptainer that runs images in folders",
    "hasdockerurl": "a runtime that runs docker:// images",
    "hasjava": "Java",
}
_PROBED = re.compile(r"has_(\w+)|(\w+)_version", re.IGNORECASE)
_ALIKE = 0.75


def explain(match: Match, condition: Condition) -> Finding | None:
    names = match.slot_names_in(condition)
    if not names or names.keys() & match.slots.names.keys():
        return None
    key, name = next(iter(names.items()))
    if key in _FEATURES:
        fix = "Ask the admin for it, or submit without it."
        return Finding(
            IDLE, "missing_feature", f"because no machine offers {_FEATURES[key]} ({name})", fix=fix, whose=SITE
        )
    clause = f"because no machine defines {' or '.join(names.values())}"
    evidence = [] if condition.text == name else [f"Requirements ask for {condition.shown}."]
    if meant := _nearest(key, match.slots.names):
        return _as_typo(match, condition, key, meant, Finding(IDLE, "misspelt", clause, evidence))
    software = _PROBED.fullmatch(name)
    if not software:
        fix = "Take it out of requirements, or ask the admin what it is called here."
        return Finding(IDLE, "undefined", clause, evidence, fix, change=Change(dropped=condition.text))
    stem = software[1] or software[2]
    if f"has_{stem.lower()}" in match.slots.names:
        evidence.append(f"Machines do define has_{stem}, but give no version.")
        return Finding(IDLE, "undefined", clause, evidence, f"Ask only for has_{stem}.")
    return _as_not_probed(match, stem, Finding(IDLE, "not_probed", f"{clause}: nobody probes for it", evidence))


def _nearest(key: str, names: dict[str, str]) -> str | None:
    """What they share does not count, or has_scipy would pass for has_numpy. Nor is python2 a typo of python3."""
    found = _PROBED.fullmatch(key)
    prefix, suffix = ("has", "") if key.startswith("has") else ("", "version" if found else "")
    stems = {
        name.removeprefix(prefix).removesuffix(suffix).replace("_", ""): spelled
        for name, spelled in sorted(names.items())
        if name.startswith(prefix) and name.endswith(suffix)
    }
    stem = key.removeprefix(prefix).removesuffix(suffix).replace("_", "")
    for near in difflib.get_close_matches(stem, stems, cutoff=_ALIKE):
        if re.findall(r"\d+", near) == re.findall(r"\d+", stem):
            return stems[near]
    whole = difflib.get_close_matches(key, names, 1, 0.9)  # the slip may be in the prefix
    is_same_number = whole and re.findall(r"\d+", whole[0]) == re.findall(r"\d+", key)
    return names[whole[0]] if is_same_number else None


def _as_typo(match: Match, condition: Condition, key: str, meant: str, finding: Finding) -> Finding:
    finding.fix = f"Did you mean {meant}?"
    mended = Clause(renamed(condition.text, key, meant), False)
    meeting = match.evaluator.meeting(mended, match.job, match.slots.all, emptied=True)
    taking = match.slots.machines(meeting & match.without(condition) & match.willing)
    finding.evidence.append(f"With {meant}, {len(taking):,} of the pool's machines would take the job.")
    finding.change, finding.is_automatic = Change(misspelt=(key, meant)), bool(taking)
    return finding


def _as_not_probed(match: Match, stem: str, finding: Finding) -> Finding:
    if stem.lower().startswith("cvmfs_"):
        setting, value = "CONDOR_HOOKS_CVMFS_REPOSITORIES", stem[len("cvmfs_") :].replace("_", ".")
        finding.fix = "Ask the admin to add this to the workers' configuration, with the repository's exact name"
    else:
        setting, value = "CONDOR_HOOKS_PYTHON_PACKAGES", stem
        finding.fix = (
            "Ask the admin to add this to the workers' configuration (for a program, to CONDOR_HOOKS_COMMANDS)"
        )
    is_enabled = "condorhookssoftwarelastrun" in match.slots.names
    finding.fix += ":" if is_enabled else ", and to run `condor-hooks enable software` there:"
    finding.whose = SITE
    finding.lines = [f"{setting} = $({setting}) {value}"]
    return finding
