"""Runs in the interpreter that jobs would use: imports each package in a fork, and reports on it.

It stands alone but for isolation.py, and runs on Python 3.6. importlib.metadata would cost more
than many imports do, so it reads the distributions' folders itself.

Arguments: timeout, lock folder, lock prefix, then the packages as the admin typed them.
"""

import importlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from . import isolation

# For distributions that a system package has stripped of their list of files.
_KNOWN_MODULES = {
    "scikit_learn": "sklearn",
    "scikit_image": "skimage",
    "pillow": "PIL",
    "pyyaml": "yaml",
    "beautifulsoup4": "bs4",
    "opencv_python": "cv2",
    "python_dateutil": "dateutil",
    "biopython": "Bio",
}


def _canonical(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _lines(path: str) -> "list[str]":
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().splitlines()
    except OSError:
        return []


def _path_entries() -> "list[tuple[str, str]]":
    entries = []
    for folder in sys.path:
        try:
            entries += [(folder, name) for name in os.listdir(folder)]
        except OSError:
            continue
    return entries


def _distributions() -> "dict[str, str]":
    """Each distribution's metadata folder. The first on the path wins, as it does for imports."""
    return {
        _canonical(name.rsplit(".", 1)[0].split("-")[0]): os.path.join(folder, name)
        for folder, name in reversed(_path_entries())
        if name.endswith((".dist-info", ".egg-info"))
    }


def _modules_of(metadata: str) -> "list[str]":
    """The modules that a distribution provides, the most likely one first."""
    modules = set()
    for line in _lines(os.path.join(metadata, "RECORD")):
        parts = line.split(",")[0].split("/")
        if parts[-1] == "__init__.py" and ".." not in parts:
            modules.add(".".join(parts[:-1]))
        elif len(parts) == 1 and parts[0].endswith((".py", ".so")):
            modules.add(parts[0].split(".")[0])
    modules = modules or {line.strip() for line in _lines(os.path.join(metadata, "top_level.txt"))}
    modules -= {"", "test", "tests", "docs", "examples"}
    return sorted(modules, key=lambda name: (name.startswith("_"), name.count("."), len(name), name))


def _import_if_there(name: str) -> "ModuleType | None":
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name and (name + ".").startswith(error.name + "."):
            return None
        raise  # it is there, but something that it needs is not
    # An empty folder left by an uninstall imports too, as a namespace.
    return module if getattr(module, "__file__", None) or name in sys.builtin_module_names else None


def _import(typed: str) -> "ModuleType":
    module = _import_if_there(typed)
    if module:
        return module
    metadata = _distributions().get(_canonical(typed))
    candidates = [typed.lower(), _canonical(typed), _KNOWN_MODULES.get(_canonical(typed), "")]
    candidates += _modules_of(metadata)[:1] if metadata else []
    candidates += [
        stem for stem in (name.split(".")[0] for _, name in _path_entries()) if stem.lower() == typed.lower()
    ]
    for candidate in filter(None, candidates):
        module = _import_if_there(candidate)
        if module:
            return module
    raise ModuleNotFoundError(f"No module named {typed!r}")


def _version(typed: str, module: "ModuleType") -> "str | None":
    version = getattr(module, "__version__", None)
    if isinstance(version, str) and version[:1].isdigit():
        return str(version)
    distributions = _distributions()
    providers = (folder for folder in distributions.values() if module.__name__ in _modules_of(folder))
    metadata = distributions.get(_canonical(typed)) or next(providers, "")
    files = [os.path.join(metadata, "METADATA"), os.path.join(metadata, "PKG-INFO"), metadata] if metadata else []
    return next((line[8:].strip() for file in files for line in _lines(file) if line.startswith("Version:")), None)


def _task(typed: str) -> "object":
    return lambda: isolation.emit(_version(typed, _import(typed)))


def main(timeout: str, lock_folder: str, prefix: str, *packages: str) -> None:
    isolation.emit((None, sys.version.split()[0], None))
    versions = {}
    tasks = [(prefix + typed, _task(typed), float(timeout)) for typed in packages]
    for name, kind, value in isolation.run_tasks(tasks, lock_folder):  # type: ignore[arg-type]
        if kind == isolation.VALUE:
            versions[name] = value
        elif kind == isolation.ENDED:
            isolation.emit((name[len(prefix) :], versions.get(name), value))


if __name__ == "__main__":
    # This folder is on the path only for isolation.py: its other modules must shadow no package.
    sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))
    isolation = importlib.import_module("isolation")
    sys.path[:] = [folder for folder in sys.path if folder != sys.path[0]]
    del sys.modules["isolation"]
    main(*sys.argv[1:])
    os._exit(0)
