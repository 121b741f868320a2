"""The layers, and the promise that what the first release offered keeps working."""

import ast
import csv
import importlib
import json
import re
import shutil
import subprocess
import sys

import pytest

import generate
from condor_hooks.admin.snippets import SNIPPETS
from condor_hooks.cli import build_parser
from condor_hooks.cli.manual import commands_of
from condor_hooks.jobs.sources.records import JOB_FIELDS
from condor_hooks.record.figures import ATTRIBUTES
from condor_hooks.trigger.spool import Spool
from harness.pool import PROJECT

PACKAGE = PROJECT / "lib/condor_hooks"
LAYERS = (
    *("cli", "admin", "check", "carrying", "top", "why", "report", "autosize", "diagnosis", "trigger", "group"),
    *("meter", "probes", "selection", "pool", "sizing", "resources", "workflows", "jobs", "dags", "usage", "record"),
    *("htcondor", "chirp", "classads", "text", "system"),
)
RELEASED = json.loads((PROJECT / "tests/data/release-1.0.json").read_text())


def imported_layers(path):
    package = path.relative_to(PACKAGE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            target = [*package[: len(package) + 1 - node.level], *filter(None, (node.module or "").split("."))]
            yield from target[:1] or (name.name for name in node.names if name.name != "__version__")


def test_imports_point_down():
    pairs = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), layer)
        for path in PACKAGE.rglob("*.py")
        if not path.name.startswith("__") or path.parent != PACKAGE
        for layer in imported_layers(path)
    }
    assert ("cli", "report") in pairs
    assert sorted((ours, theirs) for ours, theirs in pairs if LAYERS.index(ours) > LAYERS.index(theirs)) == []


def test_the_workers_half_imports_nothing_of_the_tools(cli, tmp_path):
    cli("install", "--half", "worker", "--destdir", tmp_path, "--python", "/usr/bin/python3")
    lib = tmp_path / "usr/lib/condor-hooks"
    modules = [".".join(path.relative_to(lib).with_suffix("").parts) for path in lib.rglob("*.py")]
    imports = "".join(f"import {name}\n" for name in modules if not name.endswith("__main__"))
    script = f"import sys\nsys.path.insert(0, {str(lib)!r})\n{imports}print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-c", script], capture_output=True, text=True, check=True).stdout
    assert "condor_hooks.meter.docker" in loaded.split()
    assert {"numpy", "rich", "classad2", "htcondor2", "condor_hooks.jobs"} & set(loaded.split()) == set()


def test_sizing_does_no_input_or_output():
    text = "".join(path.read_text() for path in PACKAGE.glob("sizing/*.py"))
    assert re.findall(r"\bopen\(|\bprint\(|import (?:os|sys|time|subprocess)\b|\.system\b|\.site\b", text) == []


def test_every_package_is_installed_by_pip():
    listed = re.findall(r"^    (condor_hooks[\w.]*)$", (PROJECT / "setup.cfg").read_text(), re.MULTILINE)
    found = {".".join(path.parent.relative_to(PACKAGE.parent).parts) for path in PACKAGE.rglob("__init__.py")}
    assert found <= set(listed)


def test_released_commands_and_flags():
    now = {
        " ".join(words): {
            word for action in parser._actions for word in (*action.option_strings, *(action.choices or ()))
        }
        for words, parser in commands_of(build_parser())
    }
    assert {command: sorted(set(words) - now[command]) for command, words in RELEASED["commands"].items()} == {
        command: [] for command in RELEASED["commands"]
    }


def test_released_paths(cli, tmp_path):
    cli("install", "--destdir", tmp_path / "stage", "--python", "/usr/bin/python3")
    assert [path for path in RELEASED["paths"] if not (tmp_path / "stage" / path).is_file()] == []
    assert [
        name for name in RELEASED["console_scripts"] if f"    {name} = " not in (PROJECT / "setup.cfg").read_text()
    ] == []


def test_released_snippets_settings_and_attributes():
    snippets = "".join(snippet.text for snippet in SNIPPETS.values())
    assert set(RELEASED["snippets"]) <= SNIPPETS.keys()
    assert [name for name in RELEASED["settings"] if not re.search(rf"\({name}\b", snippets)] == []
    defaults = {setting.macro: setting.default for settings in generate.CRON_JOBS.values() for setting in settings}
    assert RELEASED["defaults"].items() <= defaults.items()
    assert RELEASED["attributes"].items() <= ATTRIBUTES.items()
    assert RELEASED["record_fields"].items() <= JOB_FIELDS.items()


@pytest.mark.parametrize("module", RELEASED["python"])
def test_released_python_names(module):
    for name in RELEASED["python"][module]:
        found = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)


def test_released_report_fields(cli):
    history = PROJECT / "tests/data/history/htcondor-25"
    report = json.loads(cli("report", history, "--format", "json").stdout)
    assert (report["schema"], set(RELEASED["report"]) <= report.keys()) == (1, True)
    assert set(RELEASED["report_group"]) <= {name for group in report["groups"] for name in group}
    heading = next(csv.reader(cli("report", history, "--format", "csv").stdout.splitlines()))
    assert heading[: len(RELEASED["report_csv"])] == RELEASED["report_csv"]


def test_a_spool_of_the_first_release_still_opens(tmp_path):
    queue = tmp_path / "queues/append-to-file"
    queue.mkdir(parents=True)
    shutil.copy(PROJECT / "tests/data/records-1.jsonl", queue / "01790000000000000000-3.jsonl")
    (queue / "stderr").touch()
    (backlog,) = Spool(tmp_path).backlogs()
    assert (backlog.trigger, backlog.records, backlog.since) == ("append-to-file", 3, 1_790_000_000)
