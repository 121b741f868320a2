"""The three probes that the startd runs, and the modules that make them up."""

from __future__ import annotations

import os
import sys

from ..htcondor.settings import Macro, Setting, Settings
from . import environment, runner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

STATE_DIR = Setting("STATE_DIR", "", "Where probes keep locks and last results. The default is `$(LOCK)/condor-hooks`")
SITE_ATTRIBUTES = Setting(
    "SITE_ATTRIBUTES", "", "Attributes that your own cron jobs publish, and ours must not. `enable` adds those it finds"
)
HEALTH_SKIP = Setting("HEALTH_SKIP", "", "Checks to leave out, by the names above, or by folder or file name")
MOST_CLOSED = Setting(
    "HEALTH_MAX_CLOSED_PERCENT",
    "50",
    "A check that fails on more of the pool's nodes only warns, unless it breaks jobs",
)
LOCK, STARTD_ATTRS = Macro("LOCK"), Macro("STARTD_ATTRS")
SHARED_SETTINGS = (LOCK, STATE_DIR, runner.TIMEOUT, SITE_ATTRIBUTES, STARTD_ATTRS)


def state_folder(settings: Settings, probe: str) -> str | None:
    """Where locks and the last run's results are kept, if that can be made."""
    if not (settings.text(STATE_DIR) or settings.raw(LOCK)):
        return None
    folder = os.path.join(settings.text(STATE_DIR) or f"{settings.raw(LOCK)}/condor-hooks", probe)
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        settings.problems.append(f"cannot make {folder} ({error.strerror}): set {STATE_DIR.macro}")
        return None
    return folder


class Probe:
    def __init__(self, title: str, package: str, own_settings: tuple[Setting, ...], only: str | None = None) -> None:
        """It is made of every module in `package`, or of just one."""
        self.cron_name = f"CONDOR_HOOKS_{title.upper()}"
        self.prefix = f"CondorHooks{title}"
        self._package = package
        self._own_settings = own_settings
        self._only = only

    def modules(self) -> list[ModuleType]:
        files = os.listdir(os.path.join(os.path.dirname(__file__), self._package))
        stems = [self._only] if self._only else [file[:-3] for file in files if file.endswith(".py") and file[0] != "_"]
        names = [f"{__package__}.{self._package}.{stem}" for stem in sorted(stems)]
        for name in names:
            __import__(name)
        # Where two modules would give the same attribute, the first has it.
        return sorted((sys.modules[name] for name in names), key=lambda module: getattr(module, "RANK", 1))

    def settings(self) -> list[Setting]:
        of_modules = [setting for module in self.modules() for setting in module.SETTINGS]
        return [*SHARED_SETTINGS, *of_modules, *self._own_settings]


PROBES = {
    "has_numpy": Probe("Numpy", "software", environment.SETTINGS, only="python"),
    "software": Probe("Software", "software", environment.SETTINGS),
    "health": Probe("Health", "health", (HEALTH_SKIP, MOST_CLOSED, Macro("BIN"))),
}
