"""Container runtimes, by really starting an image, and software inside images."""

from __future__ import annotations

from ...htcondor.settings import Macro, Setting, Settings
from ...system.scripts import run_script
from .. import isolation
from ..environment import find_program
from ..names import absent, present, stem_of
from ..runner import Check, timeout_of
from ..versions import find_version
from .commands import version_argument

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..names import Names
    from ..runner import Values

APPTAINER_IMAGE = Setting("APPTAINER_IMAGE", "", "A small image file or folder, started to find `has_apptainer`")
APPTAINER_OPTIONS = Setting("APPTAINER_OPTIONS", "", "More options for `apptainer exec`, such as `--bind /cvmfs`")
DOCKER_IMAGE = Setting(
    "DOCKER_IMAGE",
    "",
    "A small image that is already pulled, started for `has_docker` and `has_podman` where they are installed",
)
IMAGES = Setting("IMAGES", "", "Apptainer images to look into: `el9=/images/el9.sif` gives `has_el9`")
IMAGE_PACKAGES = Setting("IMAGE_PYTHON_PACKAGES", "", "Modules for each one's `python3` to import: `has_el9_numpy`")
IMAGE_COMMANDS = Setting("IMAGE_COMMANDS", "", "Commands to run in each: `has_el9_gcc`")
SINGULARITY = Macro("SINGULARITY")
SETTINGS = (APPTAINER_IMAGE, APPTAINER_OPTIONS, DOCKER_IMAGE, IMAGES, IMAGE_PACKAGES, IMAGE_COMMANDS, SINGULARITY)
RANK = 0  # before `commands`, which would only ask a runtime for its version

_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"}
_STARTED = "the-container-has-started"
_IMPORT = "import importlib, sys; print('version', getattr(importlib.import_module(sys.argv[1]), '__version__', ''))"


class ContainerCheck(Check):
    """Runs a command, whose runtime may be the one to ask for the version."""

    def __init__(self, stem: str, command: list[str], timeout: float, is_of_runtime: bool = False) -> None:
        super().__init__(f"container-{stem}", timeout + 1)  # the command's own deadline comes first
        self._stem = stem
        self._command = command
        self._is_of_runtime = is_of_runtime
        self._version: str | None = None

    def run(self) -> None:
        program = find_program(self._command[0], _ENVIRONMENT)
        if self._is_of_runtime:
            isolation.emit(find_version(run_script([program, "--version"], _ENVIRONMENT, self.timeout - 1).stdout))
        script = run_script([program, *self._command[1:]], _ENVIRONMENT, self.timeout - 1)
        is_start = self._command[-1].endswith(_STARTED)
        if script.status or (is_start and _STARTED not in script.stdout):
            last_words = (script.stderr.strip() or script.stdout.strip()).rpartition("\n")[2]
            raise ChildProcessError(f"status {script.status}: {last_words}")
        if not self._is_of_runtime:
            isolation.emit(None if is_start else find_version(f"{script.stdout}\n{script.stderr}"))

    def found(self, value: str | None) -> Values:
        self._version = value
        return {}

    def ended(self, problem: str | None) -> Values:
        known = present(self._stem, self._version)
        return {**known, **absent(self._stem, problem)} if problem else known


def _is_installed(program: str) -> bool:
    try:
        return bool(find_program(program, _ENVIRONMENT))
    except FileNotFoundError:
        return False


def checks(settings: Settings, names: Names, lock_folder: str | None) -> list[Check]:
    timeout, start = timeout_of(settings), ["/bin/sh", "-c", f"echo {_STARTED}"]
    runtime = next(
        filter(_is_installed, (settings.raw(SINGULARITY) or "apptainer", "apptainer", "singularity")), "apptainer"
    )
    # With no PID namespace, which the starter also does without where it cannot have one.
    execute = [
        runtime,
        "exec",
        "--contain",
        "--ipc",
        "--cleanenv",
        "--no-home",
        "--pwd",
        "/",
        *settings.raw(APPTAINER_OPTIONS).split(),
    ]
    wanted: list[tuple[str, str, list[str], bool]] = []
    if image := settings.text(APPTAINER_IMAGE):
        wanted.append(("apptainer", "the runtime", [*execute, image, *start], True))
    for engine in filter(_is_installed, ("docker", "podman") if settings.text(DOCKER_IMAGE) else ()):
        options = ["run", "--rm", "--pull=never", "--network=none", "--entrypoint=", settings.text(DOCKER_IMAGE)]
        wanted.append((engine, "the runtime", [engine, *options, *start], True))
    for entry in settings.names(IMAGES):
        label, _, image = entry.partition("=")
        if not image:
            settings.problems.append(f"the image {entry} is refused: write NAME=/path/to/image")
            continue
        wanted.append((stem_of(label), "the image", [*execute, image, *start], False))
        inside = {module: ["python3", "-c", _IMPORT, module] for module in settings.names(IMAGE_PACKAGES)}
        inside.update({command: [command, version_argument(command)] for command in settings.names(IMAGE_COMMANDS)})
        for name, command in inside.items():
            stem = f"{stem_of(label)}_{stem_of(name.rpartition('/')[2])}"
            wanted.append((stem, "in an image,", [*execute, image, *command], False))
    return [
        ContainerCheck(stem, command, timeout, is_runtime)
        for stem, kind, command, is_runtime in wanted
        if names.claim(stem, kind, stem)
    ]
