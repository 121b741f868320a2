"""`condor-hooks enable` and `disable`."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ..htcondor.site import Site, has_htcondor
from ..probes.catalog import PROBES, SITE_ATTRIBUTES, STARTD_ATTRS
from ..system.errors import UserError
from ..system.layout import Layout, write_atomically
from ..system.rights import as_owner_of
from . import switches
from .snippets import SNIPPETS, known

RESTART_SCHEDD = "condor_restart -fast -schedd"
RESTART_STARTD = "condor_restart -peaceful -startd"
_NAMES_OF_PROBE = {
    "has_numpy": r"has_numpy|numpy_version",
    "software": r"(?!has_numpy|numpy_|has_(avx|sse|ssse|f16c|fma))(has_\w+|\w+_version|CVMFS_\w+_REVISION)",
    "health": r"NODE_(IS_HEALTHY|STATUS|WARNINGS)",
}


def enable(names: Sequence[str], layout: Layout, config_dir: Path | None, force: bool, only: bool) -> None:
    """All or nothing. With `only`, all others are then disabled."""
    wanted = set(known(names))
    while needed := {need for name in wanted for need in SNIPPETS[name].needs} - wanted:
        wanted |= needed
    if not layout.manifest.exists():
        raise UserError(
            f"condor-hooks is not installed in {layout.prefix}. Run `condor-hooks install`, or give --prefix."
        )
    folder = switches.config_folder(config_dir)
    site = Site() if has_htcondor() else None
    already = switches.enabled(folder, site)
    texts = {}
    for name in (name for name in SNIPPETS if name in wanted - already):
        settings = _settings_for(name, site, force) if site else ""
        texts[name] = switches.text_for(name, layout, settings)
    if site is None:
        print("HTCondor is not on the PATH, so its configuration was not checked. Run `condor-hooks doctor` later.")
    try:
        for name, text in texts.items():
            write_atomically(switches.path_of(folder, name), text.encode())
        if site:
            _check_in_force(wanted, layout, folder, config_dir is not None)
        if site and "job-finished" in texts:
            _prepare_trigger_folders(site, layout)
    except BaseException as error:
        for name in texts:
            if switches.path_of(folder, name).exists():
                switches.path_of(folder, name).unlink()
        if isinstance(error, OSError):
            raise UserError(
                f"cannot write in {os.path.dirname(error.filename or f'{folder}/')}: {error.strerror}. "
                "Run this as root, or give --config-dir."
            ) from error
        raise
    for name in (name for name in SNIPPETS if name in wanted):
        print(f"Enabled {name}: {switches.path_of(folder, name)}" if name in texts else f"{name} is already enabled.")
    if only and (
        others := [name for name in SNIPPETS if name not in wanted and switches.path_of(folder, name).exists()]
    ):
        disable(others, config_dir)
    if texts:
        print("Run condor_reconfig to apply this.")
    if "job-usage" in texts:
        print(f"If jobs here set a stack_size of 262144 or less, also run `{RESTART_STARTD}`.")
    if "job-finished" in texts:
        print(f"Then run `{RESTART_SCHEDD}`: it reads its cron jobs only when it starts. Running jobs carry on.")


def _settings_for(name: str, site: Site, force: bool) -> str:
    """Lines that the snippet needs at this site. Raises if it would break what the site has."""
    if name == "job-usage":
        if wrappers := site.overriding_wrappers():
            raise UserError(
                f"{wrappers[0]} is set in {site.where(wrappers[0])}, and cannot run beside our wrapper. "
                "Rename that setting to USER_JOB_WRAPPER, and both wrappers will run."
            )
        if own := site.own_hook_settings():
            print(
                f"This site has starter hooks of its own ({own[0]}). "
                "They stay, and the meter runs as the job's wrapper."
            )
        if site.get("CONDOR_HOOKS_ROUTE").lower().lstrip("\"'").startswith("h") and own:
            return "CONDOR_HOOKS_ROUTE = wrapper\n"  # the snippet sees only what earlier files have set
    if name in PROBES and (taken := _published_by_site(name, site)):
        print(f"The site already publishes {', '.join(taken)}. Its values stand, and {name} will not publish these.")
        return f"{SITE_ATTRIBUTES.macro} = $({SITE_ATTRIBUTES.macro}) {' '.join(taken)}\n"
    if name == "memory-usage" and not force and (policies := site.memory_policies()):
        raise UserError(
            f"{policies[0]} (in {site.where(policies[0])}) looks at MemoryUsage. With memory-usage that becomes the "
            "true peak as a job ends, so a job with a brief spike, which passes today, could be held or removed after "
            "it has done its work. If that is what you want, add --force."
        )
    if name == "job-finished" and site.get("PER_JOB_HISTORY_DIR", "SCHEDD"):
        raise UserError(
            f"PER_JOB_HISTORY_DIR is already in use ({site.where('PER_JOB_HISTORY_DIR', 'SCHEDD')}), "
            "as by an accounting probe. HTCondor has only one such folder, and job-finished deletes what it has read. "
            "Unset it, and feed that reader from an executable in job-finished.d."
        )
    return ""


def _published_by_site(probe: str, site: Site) -> list[str]:
    """The site's cron jobs show only in the slots. Those that start after ours overrule ours by themselves."""
    names = site.names(STARTD_ATTRS.macro, "STARTD")
    if any(not job.startswith("CONDOR_HOOKS_") for job in site.names("STARTD_CRON_JOBLIST", "STARTD")):
        slot, _ = site.slot_ad()
        rivals = [PROBES[name].prefix for name in ((probe,) if probe == "health" else ("has_numpy", "software"))]
        if not any(name.startswith(PROBES[probe].prefix) for name in slot):  # or they may be ours, from before
            is_shared = any(name.startswith(tuple(rivals)) for name in slot)  # both probes may publish has_numpy
            names += [name for name in slot if not (is_shared and "numpy" in name.lower())]
    return sorted({name for name in names if re.fullmatch(_NAMES_OF_PROBE[probe], name, re.IGNORECASE)})


def _check_in_force(names: set[str], layout: Layout, folder: Path, is_chosen_folder: bool) -> None:
    site = Site()
    unread = names.difference(site.enabled)
    if unread and not is_chosen_folder:
        raise UserError(f"HTCondor does not read our files in {folder}. Check LOCAL_CONFIG_DIR_EXCLUDE_REGEXP.")
    for name in sorted(names - unread):
        for problem, fix in SNIPPETS[name].faults(site, layout):
            raise UserError(f"{problem} {fix}")
    if "health-gate" in names - unread and (ungated := site.ungated_starts()):
        raise UserError(
            f"{ungated[0]} (in {site.where(ungated[0], 'STARTD')}) would replace the gate. "
            "Add `&& $(CONDOR_HOOKS_GATE:true)` to it, and enable again."
        )


def _prepare_trigger_folders(site: Site, layout: Layout) -> None:
    """The schedd looks for its folder only when it reads its configuration, so that must exist first."""
    from ..trigger.trigger import TRIGGER_DIR  # of the tools' half

    spool = Path(site.get("SPOOL", "SCHEDD"))
    if spool.exists():  # or else the trigger makes its folder when it first runs
        with as_owner_of(spool):
            (spool / "condor-hooks-finished/incoming").mkdir(parents=True, exist_ok=True)
    triggers = Path(site.get(TRIGGER_DIR.macro, "SCHEDD") or TRIGGER_DIR.default)
    if not triggers.exists():
        triggers.mkdir(parents=True)
        triggers.chmod(0o755)
        shutil.copy(layout.share / "job-finished.d/append-to-file", triggers)
        print(f"Records go to {site.get('LOG', 'SCHEDD')}/finished-jobs.jsonl through {triggers}/append-to-file.")


def disable(names: Sequence[str], config_dir: Path | None) -> None:
    wanted = known(names)
    folder = switches.config_folder(config_dir)
    enabled = switches.enabled(folder, Site() if has_htcondor() and not config_dir else None)
    for dependent, needed in ((name, needed) for name, snippet in SNIPPETS.items() for needed in snippet.needs):
        if needed in wanted and dependent in enabled and dependent not in wanted:
            raise UserError(f"{dependent} needs {needed}. Disable both: condor-hooks disable {dependent} {needed}")
    for name in reversed(SNIPPETS):
        if name not in wanted:
            continue
        if switches.path_of(folder, name).exists():
            switches.remove(switches.path_of(folder, name))
            print(f"Disabled {name}. Run condor_reconfig to apply this.")
        elif name in enabled:
            raise UserError(f"{name} was copied by hand. Delete that copy: grep -rl CONDOR_HOOKS_ENABLED {folder}")
        else:
            print(f"{name} is not enabled.")
