"""Installing and enabling where there is no HTCondor, and what is generated from the parser."""

import os
import re
import subprocess

import pytest

import generate
from condor_hooks.admin.snippets import SNIPPETS
from condor_hooks.cli.manual import bash_completion, man_page
from condor_hooks.htcondor import hazards
from condor_hooks.probes.catalog import PROBES
from condor_hooks.record.figures import ATTRIBUTES
from harness.pool import PROJECT


@pytest.fixture
def installed(cli, tmp_path):
    """Into a staging folder that is its own prefix's root, so that the files can also be used."""
    cli("install", "--destdir", "/", "--prefix", tmp_path / "prefix", "--python", "/usr/bin/python3")
    (tmp_path / "config").mkdir()
    return tmp_path / "prefix"


def test_install_and_uninstall(cli, installed):
    assert {path.name for path in (installed / "libexec/condor").iterdir()} == {
        path.name for path in (PROJECT / "hooks").iterdir()
    } ^ {"job_exit_nowait", "append-to-file"}
    assert (
        f"= {installed}/libexec/condor/has_numpy\n"
        in (installed / "share/condor-hooks/condor_config.d/has_numpy.conf").read_text()
    )
    assert "has_numpy = " in subprocess.check_output([installed / "libexec/condor/has_numpy"], text=True)
    assert subprocess.check_output([installed / "bin/condor-hooks", "--version"], text=True).startswith(
        "condor-hooks 1"
    )
    cli("uninstall", "--destdir", "/", "--prefix", installed)
    assert [path for path in installed.rglob("*") if not path.is_dir()] == []
    assert "nothing is installed" in cli("uninstall", "--prefix", installed, status=2).stderr


def test_destdir_is_not_in_the_files(cli, tmp_path):
    cli("install", "--destdir", tmp_path / "stage", "--python", "/usr/bin/python3")
    assert (tmp_path / "stage/usr/libexec/condor/has_numpy").exists()
    assert not [
        path
        for path in (tmp_path / "stage").rglob("*")
        if path.is_file() and os.fsencode(tmp_path) in path.read_bytes()
    ]


@pytest.mark.parametrize(
    ("words", "message"), [(["--python", "/bin/false"], "cannot run"), (["--prefix", "a b"], "no spaces")]
)
def test_install_refuses(cli, tmp_path, words, message):
    assert message in cli("install", "--destdir", tmp_path / "stage", *words, status=2).stderr
    assert not (tmp_path / "stage").exists()


def test_enable_list_and_disable(cli, installed, tmp_path):
    where = ("--config-dir", tmp_path / "config")
    assert "Choose from" in cli("enable", "has_numpy", "typo", *where, "--prefix", installed, status=2).stderr
    cli("enable", "HAS-NUMPY,", "health_gate", *where, "--prefix", installed)
    assert re.findall(r"(\S+) +enabled", cli("list", *where).stdout) == ["has_numpy", "health", "health-gate"]
    assert "Disable both" in cli("disable", "health", *where, status=2).stderr
    with (tmp_path / "config/zz-condor-hooks-health.conf").open("a") as file:
        file.write("CONDOR_HOOKS_HEALTH_SKIP = clock\n")
    cli("disable", "health", "health-gate", "has_numpy", *where)
    (kept,) = (tmp_path / "config").iterdir()
    assert (kept.name[-1], "SKIP = clock" in kept.read_text()) == ("~", True)


def test_hazard_boundaries():
    killers = [(9, 0, 17), (23, 10, 20), (24, 0, 1), (24, 0, 4), (24, 1, 1), (24, 4, 0)]
    assert all(map(hazards.exit_hook_kills_machine, killers))
    assert not any(map(hazards.exit_hook_kills_machine, [(23, 10, 21), (24, 0, 5), (24, 5, 1), (25, 0, 1)]))
    assert all(map(hazards.cgroup_may_come_late, [(23, 0, 15), (23, 1, 0), (23, 9, 6)]))
    assert not any(map(hazards.cgroup_may_come_late, [(23, 0, 16), (23, 10, 1), (24, 0, 1)]))


def test_help_has_examples_and_the_man_page_every_command(cli):
    text = cli("--help").stdout
    commands = re.findall(r"^    (\w+)", text, re.MULTILINE)
    assert ("condor-hooks enable has_numpy" in text, len(commands) >= 11) == (True, True)
    assert all(f'.SH "{command.upper()}"' in man_page() for command in [*commands, "group join"])


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("d", "disable doctor"),
        ("enable job-", "job-finished job-pid job-usage"),
        ("group s", "serve status"),
        ("report x --format h", "html"),
        ("group join --g", "--grace"),
    ],
)
def test_completion(typed, offered):
    script = (
        f"{bash_completion()}\nCOMP_WORDS=(condor-hooks {typed}); COMP_CWORD={len(typed.split())}; "
        f"_condor_hooks; echo ${{COMPREPLY[@]}}"
    )
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered


def sources(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in PROJECT.glob(pattern))


def test_every_attribute_is_on_its_page():
    code = sources("lib/condor_hooks/probes/**/*.py", "condor_config.d/*.conf")
    prefixes = [probe.prefix for probe in PROBES.values()]
    names = {
        *ATTRIBUTES.values(),
        *re.findall(r'"(NODE_\w+|CondorHooks\w+)"', code),
        *re.findall(r"^(CondorHooks\w+) =", code, re.MULTILINE),
    }
    names.update(prefix + suffix for prefix in prefixes for suffix in re.findall(r'\{prefix\}(\w+)"', code))
    names.update(f"<name>_{detail}" for detail in re.findall(r'detail_name\([\w.]+, "(\w+)"\)', code))
    page = sources("docs/attributes.md")
    assert (len(names) > 35, sorted(name for name in names if f"`{name}`" not in page)) == (True, [])


def test_every_setting_and_snippet_is_on_its_page():
    snippets = sources("condor_config.d/*.conf")
    read = set(re.findall(r"\$(?:SUBSTR)?\((CONDOR_HOOKS_\w+)", snippets))
    assigned = set(re.findall(r"^ *(CONDOR_HOOKS_\w+) =", snippets, re.MULTILINE)) - {"CONDOR_HOOKS_FINISHED_LOG"}
    page = sources("docs/settings.md")
    assert sorted(name for name in [*(read - assigned), *SNIPPETS] if f"`{name}`" not in page) == []


def test_snippets_and_docs_follow_the_declarations():
    assert list(generate.outdated()) == [], "run `make generated`"
    assert all(f"<!-- generated: {name} -->" in sources("docs/*.md") for name in generate.TABLES)


def test_every_record_field_is_on_its_page():
    from condor_hooks.trigger.records import JOB_FIELDS

    page = sources("docs/records.md")
    assert [name for name in JOB_FIELDS if f"`{name}`" not in page] == []
