"""The small files in HTCondor's config folder that switch snippets on.

Each includes the installed snippet, if that exists. So an upgrade takes effect by itself, and a removal leaves
nothing that points at a missing file.
"""

from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path

from ..htcondor.site import Site, has_htcondor
from ..system.errors import UserError
from ..system.layout import Layout
from .snippets import SNIPPETS

_HEADER = "# Written by `condor-hooks enable`. Keep your own settings in a file that sorts before this one.\n"
_OUR_LINES = re.compile(
    r"^(CONDOR_HOOKS_ROUTE = (wrapper|hooks)|CONDOR_HOOKS_SITE_ATTRIBUTES = \$\(.*|include ifexist : \S+)\n",
    re.MULTILINE,
)
_DEFAULT_CONFIG_DIR = Path("/etc/condor/config.d")


def config_folder(given: Path | None) -> Path:
    """The last of LOCAL_CONFIG_DIR, as our files must be read late."""
    if given or not has_htcondor():
        return given or _DEFAULT_CONFIG_DIR
    site = Site()
    site.macros()  # says what is wrong with a configuration that cannot be read
    folders = site.names("LOCAL_CONFIG_DIR")
    if not folders:
        raise UserError("HTCondor has no LOCAL_CONFIG_DIR. Set one in its config file, and make that folder.")
    return Path(folders[-1])


def path_of(folder: Path, name: str) -> Path:
    return folder / f"zz-condor-hooks-{name}.conf"


def text_for(name: str, layout: Layout, settings: str) -> str:
    return f"{_HEADER}{settings}include ifexist : {layout.snippet(name)}\n"


def enabled(folder: Path, site: Site | None) -> set[str]:
    return {name for name in SNIPPETS if path_of(folder, name).exists()}.union(site.enabled if site else ())


def _files_in_folder(pattern: str) -> dict[Path, str]:
    try:
        folder = config_folder(None)
    except UserError:
        folder = _DEFAULT_CONFIG_DIR
    paths = (path for path in sorted(folder.glob(pattern)) if path.is_file() and os.access(path, os.R_OK))
    return {path: path.read_text(errors="replace") for path in paths}


def of_installation(layout: Layout) -> list[Path]:
    files = _files_in_folder(path_of(Path(), "*").name)
    return [path for path, text in files.items() if f"include ifexist : {layout.share}/" in text]


def remove_all(layout: Layout) -> bool:
    """This installation's switches, and copies of its snippets to the letter. True if there were any."""
    snippets = {path.read_text() for name in SNIPPETS if (path := layout.snippet(name)).exists()}
    paths = of_installation(layout) + [path for path, text in _files_in_folder("*[!~]").items() if text in snippets]
    for path in paths:
        remove(path)
        print(f"Disabled {path}")
    return bool(paths)


def remove(path: Path) -> None:
    """One that the admin wrote in is kept, under a name that HTCondor does not read."""
    try:
        if _OUR_LINES.sub("", path.read_text(errors="replace").replace(_HEADER, "")):
            descriptor, kept = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix="~")
            os.close(descriptor)
            path.replace(kept)
            print(f"Your text in {path.name} is kept in {kept}")
        else:
            path.unlink()
    except PermissionError as error:
        raise UserError(f"cannot remove {path}. Run this as root.") from error
