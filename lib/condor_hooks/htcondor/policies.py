"""The policies of this machine's schedd, as it runs them, and which of them would fire for a job."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from ..classads.expressions import references
from ..system.errors import UserError
from . import codes
from .matching import AdText, ad_text, is_true, value_of
from .site import Site, condor_tool

_NOT_DEFINED = "Not defined"
_OUR_TRANSFORMS = "CondorHooks"
_REQUESTS = {"requestmemory", "requestdisk"}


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


@dataclass(frozen=True)
class Policies:
    """Expressions are by the names of their macros."""

    periodic: Mapping[Action, Mapping[str, str]] = field(default_factory=dict)
    submit_requirements: Mapping[str, str] = field(default_factory=dict)
    transforms: Mapping[str, str] = field(default_factory=dict)  # only those that mention a request, by their own names
    immutable: frozenset[str] = frozenset()  # attributes, in lower case
    sends_jobs_away: str | None = None  # the setting by which jobs may run in another pool

    def attributes(self) -> set[str]:
        """Those of a job that the policies may look at."""
        expressions = [text for by_name in self.periodic.values() for text in by_name.values()]
        texts = [*expressions, *self.submit_requirements.values(), *self.transforms.values()]
        return {name for text in texts for name in references(text)}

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

    def unmet_submit_requirements(self, ad: AdText) -> list[str]:
        in_own_scope = {
            name: re.sub(r"(?i)\b(TARGET|JOB)\.", "", text) for name, text in self.submit_requirements.items()
        }
        about_requests = {name: text for name, text in in_own_scope.items() if references(text) & _REQUESTS}
        return [name for name, text in about_requests.items() if value_of(text, ad) in (None, False, 0)]


def read_policies() -> Policies:
    """From the running schedd, as its files may have changed since it read them. UserError if it does not answer."""
    periodic = {}
    for action in Action:
        macro = f"SYSTEM_PERIODIC_{action.name}"
        periodic[action] = _values([macro, *(f"{macro}_{name}" for name in _names(f"{macro}_NAMES"))])
    requirements = _values([f"SUBMIT_REQUIREMENT_{name}" for name in _names("SUBMIT_REQUIREMENT_NAMES")])
    warnings = _values([f"{macro}_IS_WARNING" for macro in requirements])
    requirements = {
        macro: text for macro, text in requirements.items() if not is_true(warnings.get(f"{macro}_IS_WARNING", "0"), {})
    }
    immutable = frozenset(name.lower() for name in _names("IMMUTABLE_JOB_ATTRS"))
    return Policies(periodic, requirements, _transforms(), immutable, _sends_jobs_away())


def _ask(*macros: str) -> str:
    done = condor_tool("condor_config_val", "-schedd", *macros)
    if not done.stdout.strip() and _NOT_DEFINED not in done.stderr:
        raise UserError(f"the schedd does not say what its policies are ({done.stderr.strip()[:200]})")
    return done.stdout


def _values(macros: list[str]) -> dict[str, str]:
    answers = {macro: " ".join(_ask(macro).split("\n")).strip() for macro in macros}
    return {macro: text for macro, text in answers.items() if text and not text.startswith(_NOT_DEFINED)}


def _names(macro: str) -> list[str]:
    return re.findall(r"[^\s,]+", _values([macro]).get(macro, ""))


def _transforms() -> dict[str, str]:
    """Unexpanded, as $(MY.RequestMemory) would come back as nothing. One may use a macro that mentions a request."""
    names = [name for name in _names("JOB_TRANSFORM_NAMES") if not name.startswith(_OUR_TRANSFORMS)]
    texts = {name: _ask("-dump", f"^JOB_TRANSFORM_{name}$") + _ask(f"JOB_TRANSFORM_{name}") for name in names}
    texts = {name: re.sub(r"(?m)^#.*|\"", " ", text) for name, text in texts.items()}
    return {name: text for name, text in texts.items() if references(text) & _REQUESTS}


def _sends_jobs_away() -> str | None:
    if _names("FLOCK_TO") or _names("FLOCK_COLLECTOR_HOSTS"):
        return "FLOCK_TO"
    return "JOB_ROUTER" if any("JOB_ROUTER" in name.upper() for name in Site().names("DAEMON_LIST", "MASTER")) else None


def transformed(names: list[str], ad: AdText) -> AdText | None:
    """What these transforms would make of a job that was submitted so. None if they fail."""
    with tempfile.NamedTemporaryFile("w", errors="surrogateescape") as file:
        file.writelines(f"{name} = {text}\n" for name, text in ad.items())
        file.flush()
        done = condor_tool("condor_transform_ads", "-jobtransforms", ",".join(names), "-in", file.name, "-long")
    # Its exit status is 1 even when all went well.
    return None if "ERROR" in done.stderr.upper() else ad_text(done.stdout.encode()) or None
