"""Folders into which a site drops executables of its own."""

from __future__ import annotations

import os

_LEFTOVERS = ("~", ".bak", ".disabled", ".rpmsave", ".rpmnew", ".dpkg-old", ".dpkg-dist", ".dpkg-new")


def executables_in(folder: str) -> list[str]:
    """In order of name, without hidden files and what editors and package managers leave."""
    try:
        names = sorted(os.listdir(folder))
    except FileNotFoundError:
        return []
    paths = [os.path.join(folder, name) for name in names if not name.startswith(".") and not name.endswith(_LEFTOVERS)]
    # By its mode, not by access(): one that we may not run should fail aloud.
    return [path for path in paths if os.path.isfile(path) and os.stat(path).st_mode & 0o111]
