"""The policies of a schedd, as it runs them, and which of them would fire for a job."""

from __future__ import annotations

import math
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ..classads.expressions import references
from ..htcondor import codes
from ..htcondor.site import condor_tool
from ..system.errors import UserError
from .ads import AdText, ad_text, is_true, value_of

_NOT_DEFINED = "Not defined"
_OUR_TRANSFORMS = "CondorHooks"
_REQUESTS = {"requestmemory", "requestdisk"}
# How `condor_config_val -verbose` prints a macro: its value on one line or on several, and then remarks.
_MACRO = re.compile(r"^([\w.]+) (?:= ?(.*)|@=end\n((?:.*\n)*?)@end)\n((?: #.*\n)*)", re.MULTILINE)


class Action(Enum):
    """The values are as in the macros' and attributes' names."""

    HOLD = "Hold"
    REMOVE = "Remove"
    RELEASE = "Release"
    VACATE = "Vacate"


JOB_POLICIES = (*(f"Periodic{action.value}" for action in Action), "OnExitHold", "OnExitRemove")
_APPLIES_IN = {
    Action.HOLD: (codes.IDLE, codes.RUNNING),
    Action.REMOVE: (codes.IDLE, codes.RUNNING, codes.HELD),
    Action.RELEASE: (codes.HELD,),
    Action.VACATE: (codes.RUNNING,),
}


class Transform(NamedTuple):
    mentions: str  # a text with every name that it may read or write
    condition: str  # on which it applies


@dataclass(frozen=True)
class Policies:
    """Expressions are by the names of their macros."""

    periodic: Mapping[Action, Mapping[str, str]] = field(default_factory=dict)
    submit_requirements: Mapping[str, str] = field(default_factory=dict)
    transforms: Mapping[str, str] = field(default_factory=dict)  # only those that mention a request, by their own names
    immutable: frozenset[str] = frozenset()  # attributes, in lower case
    protected: frozenset[str] = frozenset()  # those that a job's owner may not edit, the immutable ones among them
    sends_jobs_away: str | None = None  # the setting by which jobs may run in another pool
    most_releases: int | None = None  # SYSTEM_MAX_RELEASES
    most_holds_of_a_node: int | None = None  # DAGMAN_MAX_JOB_HOLDS, for a DAG that does not set its own
    rounding: Mapping[str, str] = field(default_factory=dict)  # SCHEDD_ROUND_ATTR, by the attribute in lower case
    reasons: Mapping[str, str] = field(default_factory=dict)  # of the holds and requirements that give their own
    all_transforms: Mapping[str, Transform] = field(default_factory=dict)  # the site's, by their own names

    def rounded(self, attribute: str, amount: int) -> int:
        """What the schedd would make of this value."""
        return rounded_by_schedd(amount, self.rounding.get(attribute.lower(), "0"))

    def attributes(self) -> set[str]:
        """Those of a job that the policies may look at."""
        expressions = [text for by_name in self.periodic.values() for text in by_name.values()]
        texts = [*expressions, *self.submit_requirements.values(), *self.transforms.values()]
        return {name for text in texts for name in references(text)}

    def transforms_for(self, ad: AdText) -> dict[str, Transform]:
        """Those that apply to the job, or that may once an earlier one has changed it."""
        found: dict[str, Transform] = {}
        for name, transform in self.all_transforms.items():
            changed = {word for earlier in found.values() for word in references(earlier.mentions)}
            names = references(transform.condition) - {"true", "false", "undefined", "is", "isnt"}
            if names & changed or is_true(transform.condition, ad):
                found[name] = transform
        return found

    def of_job(self, action: Action, ad: AdText) -> dict[str, str]:
        """The site's and the job's own."""
        name = f"Periodic{action.value}"
        own = {f"its periodic_{action.value.lower()}": ad[name.lower()]} if name.lower() in ad else {}
        return {**self.periodic.get(action, {}), **own}

    def firing(self, action: Action, ad: AdText) -> list[str]:
        """The names of the policies that would do this to the job as it is."""
        if int(ad["jobstatus"]) not in _APPLIES_IN[action]:
            return []
        return [name for name, text in self.of_job(action, ad).items() if is_true(text, ad)]

    def unmet_submit_requirements(self, ad: AdText, only_about_requests: bool = True) -> list[str]:
        in_own_scope = {
            name: re.sub(r"(?i)\b(TARGET|JOB)\.", "", text) for name, text in self.submit_requirements.items()
        }
        asked = {
            name: text for name, text in in_own_scope.items() if references(text) & _REQUESTS or not only_about_requests
        }
        return [name for name, text in asked.items() if value_of(text, ad) in (None, False, 0)]


def rounded_by_schedd(amount: int, rule: str) -> int:
    """Up, to a share of the nearest power of ten, as by "25%", or to a power of ten, as by "2"."""
    if share := re.fullmatch(r"(\d+\.?\d*)%", rule):
        step = 10.0 ** int(math.log10(max(amount, 1) / 5) + 1) * float(share[1]) / 100
    else:
        step = 10 ** int(rule) if re.fullmatch(r"\d", rule) else 0
    return int(math.ceil(amount / step) * step) if step else amount


class _Macro(NamedTuple):
    value: str = ""
    raw: str = ""  # before it was expanded, if that changed it

    @property
    def names(self) -> list[str]:
        return re.findall(r"[^\s,]+", self.value)

    @property
    def attributes(self) -> frozenset[str]:
        return frozenset(name.lower() for name in self.names)


def read_policies(flags: Sequence[str] = ()) -> Policies:
    """From the running schedd, as its files may have changed since it read them. UserError if it does not answer."""
    periodic = {action: f"SYSTEM_PERIODIC_{action.name}" for action in Action}
    rounding = {name: f"SCHEDD_ROUND_ATTR_{name}" for name in _REQUESTS}
    families = (*periodic.values(), "SUBMIT_REQUIREMENT", "JOB_TRANSFORM")
    macros = _ask(
        flags,
        *periodic.values(),
        *(f"{family}_NAMES" for family in families),
        *rounding.values(),
        *("IMMUTABLE_JOB_ATTRS", "PROTECTED_JOB_ATTRS", "SYSTEM_MAX_RELEASES", "DAGMAN_MAX_JOB_HOLDS"),
        *("FLOCK_TO", "FLOCK_COLLECTOR_HOSTS", "DAEMON_LIST"),
    )
    named = {family: [f"{family}_{name}" for name in macros[f"{family}_NAMES"].names] for family in families}
    warnings = {name: f"{name}_IS_WARNING" for name in named["SUBMIT_REQUIREMENT"]}
    with_reasons = (periodic[Action.HOLD], *named[periodic[Action.HOLD]], *named["SUBMIT_REQUIREMENT"])
    reasons = {name: f"{name}_REASON" for name in with_reasons}
    members = [name for names in named.values() for name in names]
    macros.update(_ask(flags, *members, *warnings.values(), *reasons.values()))
    transforms = {
        name.removeprefix("JOB_TRANSFORM_"): macros[name]
        for name in named["JOB_TRANSFORM"]
        if any(macros[name]) and not name.startswith(f"JOB_TRANSFORM_{_OUR_TRANSFORMS}")
    }
    mentions = {name: _mentions_of(macro) for name, macro in transforms.items()}

    def expressions(names: Iterable[str]) -> dict[str, str]:
        return {name: " ".join(macros[name].value.split("\n")) for name in names if macros[name].value}

    return Policies(
        {action: expressions([family, *named[family]]) for action, family in periodic.items()},
        expressions(name for name, warning in warnings.items() if not is_true(macros[warning].value or "0", {})),
        {name: text for name, text in mentions.items() if references(text) & _REQUESTS},
        macros["IMMUTABLE_JOB_ATTRS"].attributes,
        macros["IMMUTABLE_JOB_ATTRS"].attributes | macros["PROTECTED_JOB_ATTRS"].attributes,
        _sends_jobs_away(macros),
        _limit(macros["SYSTEM_MAX_RELEASES"], least=0),
        _limit(macros["DAGMAN_MAX_JOB_HOLDS"], least=1),
        {name: macros[macro].value for name, macro in rounding.items() if macros[macro].value},
        {name: macros[macro].value for name, macro in reasons.items() if macros[macro].value},
        {name: Transform(mentions[name], _condition_of(macro)) for name, macro in transforms.items()},
    )


def schedd_settings(flags: Sequence[str], *names: str) -> dict[str, str]:
    """With no flags they come from this machine's files, so that no schedd need run."""
    return {name: macro.value for name, macro in _ask(flags, *names, of_daemon=bool(flags)).items()}


def _ask(flags: Sequence[str], *names: str, of_daemon: bool = True) -> dict[str, _Macro]:
    whose = ["-schedd"] if of_daemon else ["-subsystem", "SCHEDD"]
    done = condor_tool("condor_config_val", *flags, *whose, "-verbose", *names)
    found = {
        name.upper(): _Macro((line or lines).strip(), remarks.partition("# raw:")[2].replace("\n #", "\n"))
        for name, line, lines, remarks in _MACRO.findall(done.stdout)
    }
    said = f"{done.stdout}{done.stderr}".upper()
    if any(name.upper() not in found and f"{_NOT_DEFINED}: {name}".upper() not in said for name in names):
        raise UserError(f"the schedd does not say what its policies are ({done.stderr.strip()[:200]})")
    return {name: found.get(name.upper(), _Macro()) for name in names}


def _mentions_of(transform: _Macro) -> str:
    """Both forms count: $(MY.RequestMemory) expands to nothing, and a macro may hide a mention of a request."""
    return re.sub(r"(?m)^\s*#.*|\"", " ", f"{transform.value}\n{transform.raw}")


def _condition_of(transform: _Macro) -> str:
    found = re.match(r"(?i)\s*REQUIREMENTS[ \t]+([^=\s].*[^\\\n])$", transform.value.partition("\n")[0])
    return found[1] if found else "true"


def _sends_jobs_away(macros: Mapping[str, _Macro]) -> str | None:
    if macros["FLOCK_TO"].names or macros["FLOCK_COLLECTOR_HOSTS"].names:
        return "FLOCK_TO"
    return "JOB_ROUTER" if "JOB_ROUTER" in macros["DAEMON_LIST"].value.upper() else None


def _limit(macro: _Macro, least: int) -> int | None:
    """A smaller number says that there is none."""
    value = value_of(macro.value or "undefined", {})
    return int(value) if isinstance(value, (int, float)) and value >= least else None


def transformed(names: list[str], ad: AdText) -> AdText | None:
    """What these transforms would make of a job that was submitted so. None if they fail."""
    with tempfile.NamedTemporaryFile("w", errors="surrogateescape") as file:
        file.writelines(f"{name} = {text}\n" for name, text in ad.items())
        file.flush()
        done = condor_tool("condor_transform_ads", "-jobtransforms", ",".join(names), "-in", file.name, "-long")
    # Its exit status is 1 even when all went well.
    return None if "ERROR" in done.stderr.upper() else ad_text(done.stdout.encode()) or None
