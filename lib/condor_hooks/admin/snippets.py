"""`condor-hooks enable`, `disable` and `list`.

Enabling writes a small file into HTCondor's config folder that includes the installed snippet, if that
exists. So an upgrade takes effect by itself, and a removal leaves nothing that points at a missing file.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..errors import UserError
from ..settings import DEFAULTS
from .layout import SNIPPETS, Layout, write_atomically
from .site import Site, as_user, has_htcondor

RESTART_SCHEDD = "condor_restart -fast -schedd"
_NEEDS = {"health-gate": "health", "memory-usage": "job-usage"}
_HEADER = "# Written by `condor-hooks enable`. Keep your own settings in a file that sorts before this one.\n"
_WRAPPER_ROUTE = "CONDOR_HOOKS_ROUTE = wrapper\n"
_DEFAULT_CONFIG_DIR = Path("/etc/condor/config.d")


def config_folder(given: Path | None) -> Path:
    """The last of LOCAL_CONFIG_DIR, as our files must be read late."""
    if given or not has_htcondor():
        return given or _DEFAULT_CONFIG_DIR
    site = Site()
    site.macros()  # says what is wrong with a configuration that cannot be read
    folder = re.split(r"[\s,]+", site.get("LOCAL_CONFIG_DIR").strip(", "))[-1]
    if not folder:
        raise UserError("HTCondor has no LOCAL_CONFIG_DIR. Set one in its config file, and make that folder.")
    return Path(folder)


def _switch(folder: Path, name: str) -> Path:
    return folder / f"zz-condor-hooks-{name}.conf"


def _known(names: Sequence[str]) -> list[str]:
    by_spelling = {name.replace("_", "-"): name for name in SNIPPETS}
    words = [word for name in names for word in name.split(",") if word]
    for word in words:
        if word.lower().replace("_", "-") not in by_spelling:
            raise UserError(f"there is no snippet {word!r}. Choose from: {', '.join(SNIPPETS)}.")
    return [by_spelling[word.lower().replace("_", "-")] for word in words]


def _enabled(folder: Path, site: Site | None) -> set[str]:
    return {name for name in SNIPPETS if _switch(folder, name).exists()}.union(site.enabled if site else ())


def enable(names: Sequence[str], layout: Layout, config_dir: Path | None, force: bool) -> None:
    """All or nothing."""
    wanted = set(_known(names))
    wanted.update(_NEEDS[name] for name in wanted & _NEEDS.keys())
    if not layout.manifest.exists():
        raise UserError(
            f"condor-hooks is not installed in {layout.prefix}. Run `condor-hooks install`, or give --prefix."
        )
    folder = config_folder(config_dir)
    site = Site() if has_htcondor() else None
    already = _enabled(folder, site)
    texts = {}
    for name in (name for name in SNIPPETS if name in wanted - already):
        settings = _settings_for(name, site, force) if site else ""
        texts[name] = f"{_HEADER}{settings}include ifexist : {layout.snippet(name)}\n"
    if site is None:
        print("HTCondor is not on the PATH, so its configuration was not checked. Run `condor-hooks doctor` later.")
    try:
        if site and "job-finished" in texts:
            _prepare_trigger_folders(site, layout)
        for name, text in texts.items():
            write_atomically(_switch(folder, name), text.encode())
        if site:
            _check_in_force(set(texts), folder, config_dir is not None)
    except BaseException as error:
        for name in texts:
            if _switch(folder, name).exists():
                _switch(folder, name).unlink()
        if isinstance(error, OSError):
            raise UserError(
                f"cannot write in {os.path.dirname(error.filename or f'{folder}/')}: {error.strerror}. "
                "Run this as root, or give --config-dir."
            ) from error
        raise
    for name in (name for name in SNIPPETS if name in wanted):
        print(f"Enabled {name}: {_switch(folder, name)}" if name in texts else f"{name} is already enabled.")
    if texts:
        print("Run condor_reconfig to apply this.")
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
        # Said again here, as the snippet sees only what earlier files have set.
        return _WRAPPER_ROUTE if own or site.get("CONDOR_HOOKS_ROUTE").lower().lstrip("\"'").startswith("w") else ""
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


def _check_in_force(names: set[str], folder: Path, is_chosen_folder: bool) -> None:
    site = Site()
    unread = names.difference(site.enabled)
    if unread and not is_chosen_folder:
        raise UserError(f"HTCondor does not read our files in {folder}. Check LOCAL_CONFIG_DIR_EXCLUDE_REGEXP.")
    if "health-gate" in names - unread and (ungated := site.ungated_starts()):
        raise UserError(
            f"{ungated[0]} (in {site.where(ungated[0], 'STARTD')}) would replace the gate. "
            "Add `&& $(CONDOR_HOOKS_GATE:true)` to it, and enable again."
        )


def _prepare_trigger_folders(site: Site, layout: Layout) -> None:
    """The schedd looks for its folder only when it reads its configuration, so that must exist first."""
    spool = Path(site.get("SPOOL", "SCHEDD"), "condor-hooks-finished")
    owner = as_user("condor")
    for folder in (spool, spool / "incoming"):
        folder.mkdir(parents=True, exist_ok=True)
        if owner:
            shutil.chown(folder, owner["user"], owner["group"])
    triggers = Path(site.get("CONDOR_HOOKS_TRIGGER_DIR", "SCHEDD") or DEFAULTS["TRIGGER_DIR"])
    if not triggers.exists():
        triggers.mkdir(parents=True)
        triggers.chmod(0o755)
        shutil.copy(layout.share / "job-finished.d/append-to-file", triggers)
        print(f"Records go to {site.get('LOG', 'SCHEDD')}/finished-jobs.jsonl through {triggers}/append-to-file.")


def disable(names: Sequence[str], config_dir: Path | None) -> None:
    wanted = _known(names)
    folder = config_folder(config_dir)
    enabled = _enabled(folder, Site() if has_htcondor() and not config_dir else None)
    for dependent, needed in _NEEDS.items():
        if needed in wanted and dependent in enabled and dependent not in wanted:
            raise UserError(f"{dependent} needs {needed}. Disable both: condor-hooks disable {dependent} {needed}")
    for name in reversed(SNIPPETS):
        if name not in wanted:
            continue
        if _switch(folder, name).exists():
            _remove_config_file(_switch(folder, name))
            print(f"Disabled {name}. Run condor_reconfig to apply this.")
        elif name in enabled:
            raise UserError(f"{name} was copied by hand. Delete that copy: grep -rl CONDOR_HOOKS_ENABLED {folder}")
        else:
            print(f"{name} is not enabled.")


def disable_all(layout: Layout) -> bool:
    """Remove the switches and the hand-made copies that belong to this installation. True if there were any."""
    try:
        folder = config_folder(None)
    except UserError:
        folder = _DEFAULT_CONFIG_DIR
    removed = False
    for path in sorted(folder.glob("*[!~]")):
        text = path.read_text(errors="replace") if path.is_file() else ""
        is_copy = "CONDOR_HOOKS_ENABLED" in text and (f"= {layout.libexec}/" in text or "/libexec/" not in text)
        if is_copy or f"include ifexist : {layout.share}/" in text:
            _remove_config_file(path)
            print(f"Disabled {path}")
            removed = True
    return removed


def _remove_config_file(path: Path) -> None:
    """One that the admin wrote in is kept, under a name that HTCondor does not read."""
    rest = path.read_text(errors="replace").replace(_HEADER, "").replace(_WRAPPER_ROUTE, "")
    try:
        if re.fullmatch(r"include ifexist : \S+\n", rest):
            path.unlink()
        else:
            descriptor, kept = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix="~")
            os.close(descriptor)
            path.replace(kept)
            print(f"Your text in {path.name} is kept in {kept}")
    except PermissionError as error:
        raise UserError(f"cannot remove {path}. Run this as root.") from error


def list_snippets(config_dir: Path | None) -> None:
    enabled = _enabled(config_folder(config_dir), Site() if has_htcondor() and not config_dir else None)
    for name, (where, gives) in SNIPPETS.items():
        print(f"{name:<13} {'enabled' if name in enabled else 'off':<8} {where:<13} {gives}")
