"""`group add` must leave the helper's own command as condor_submit would have made it."""

import shlex

import pytest

from condor_hooks.group.submit import helper_description
from harness.pool import Ad, run, write_executable

FILES = {
    "plain": "executable = prog\narguments = a $(Process)\nqueue 2",
    "appended": "executable = prog\narguments = a\narguments = $(arguments) x\nqueue 2",
    "branches": "executable = prog\nif false\narguments = no\nelse\narguments = yes\nendif\nqueue 2",
    "include": "include : more.sub\nqueue 2",
    "args": 'executable = prog\nargs = it\'s \\"q\\"\nqueue 2',
    "comment": "executable = prog\n# a comment \\\narguments = kept\nqueue 2",
    "macro executable": "p = prog\nexecutable = $(p)\narguments = $(executable)\noutput = $Fn(executable).out\nqueue 2",
    "macro count": "N = 2\nexecutable = prog\nqueue $(N)",
    "new syntax": 'executable = prog\narguments = "\'a b\' ""c"" $INT(Process,%03d)"\nqueue 2',
    "new syntax in a macro": "A = \"'a b' $(Process)\"\nexecutable = prog\narguments = $(A)\nqueue 2",
    "a space in the program": "executable = my prog\narguments = it's x\nqueue 2",
    "key": "executable = prog\narguments = $(group_key)\nqueue 2",
}


def dry_run(folder, text):
    """Each job's program, arguments and output file, and the warnings."""
    done = run("condor_submit", "-dry-run", "ads", "-", user="submitter", cwd=folder, input=text + "\n")
    jobs, cluster = [], ""
    for part in (folder / "ads").read_text().strip().split("\n\n"):
        cluster = cluster or part
        ad = Ad("\n".join(line for line in f"{cluster}\n{part}".splitlines() if line))
        new = shlex.split(ad["Arguments"].replace("''''", "\0").replace('"', "\1")) if ad["Arguments"] else []
        words = [word.replace("\0", "'").replace("\1", '"') for word in new] or (ad["Args"] or "").split()
        jobs.append((ad["Cmd"], words, ad["Out"]))
    return jobs, done.stderr


@pytest.mark.parametrize("name", FILES)
def test_the_helpers_command_is_unchanged(pool, monkeypatch, name):
    folder = pool.new_folder()
    monkeypatch.chdir(folder)
    for program in ("prog", "my prog"):
        write_executable(folder / program, "#!/bin/sh\n")
    (folder / "more.sub").write_text("executable = prog\narguments = included\n")
    before, _ = dry_run(folder, f"group_key = k\n{FILES[name]}")
    after, warnings = dry_run(folder, helper_description(FILES[name], "k", str(folder), 2, 60, as_is=False))
    start = ["group", "join", "k", "--timeout", "60.000000", "--"]
    expected = [([*start, f"./{program.rpartition('/')[2]}", *words], out) for program, words, out in before]
    assert ([job[1:] for job in after], len(after), "unused" in warnings and name != "macro count") == (
        expected,
        2,
        False,
    ), warnings
