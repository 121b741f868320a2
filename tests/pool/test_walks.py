"""The manual's two walks, typed as printed. Each line of output that they show must appear, with … for any text."""

import re
import subprocess
from pathlib import Path

from harness.pool import PROJECT, run, wait_for

# The sandbox has no network, so the venv borrows the system's libraries. pip reads "false" as the flag's presence.
OFFLINE = {"PIP_NO_INDEX": "true", "PIP_NO_DEPS": "true", "PIP_NO_BUILD_ISOLATION": "false"}
OFFLINE["PYTHONPATH"] = "/usr/lib/python3/dist-packages"


class Terminal:
    def __init__(self, user, checkout=PROJECT):
        self._user = user
        self._earlier = [f"cd {checkout}"]  # the commands that change the shell itself

    def type(self, command, expected):
        if command.startswith(("cd ", "export ")):
            self._earlier.append(command)
        elif command.startswith(("condor_status ", "condor_history ")):  # these follow the daemons by a moment
            wait_for(lambda: not missing(expected, self._output_of(command)), f"{expected} from {command}", pause=0.5)
        else:
            output = self._output_of(command)
            assert missing(expected, output) == [], f"{command} printed:\n{output}"

    def _output_of(self, command):
        script = "\n".join([*self._earlier, command])
        options = {"env": {"LANG": "C.UTF-8", **OFFLINE}} if self._user else {}
        done = run("bash", "-ec", script, user=self._user, stdin=subprocess.DEVNULL, check=False, **options)
        # doctor's 1 is for warnings, and it rightly warns that the sandbox has no cgroups.
        statuses = (0, 1) if command == "condor-hooks doctor" else (0,)
        statuses = (1,) if ": error: " in done.stdout else (3,) if " has failed: " in done.stdout else statuses
        assert done.returncode in statuses, f"{done}"
        return done.stdout


def steps_of(page):
    """Each command, with the lines that follow it."""
    text = "".join(re.findall(r"^```console\n(.*?)^```", (PROJECT / page).read_text(), re.DOTALL | re.MULTILINE))
    steps = [step.splitlines() for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
    assert steps
    return [(command, expected) for command, *expected in steps]


def missing(expected, output):
    patterns = {line: ".*".join(re.escape(part.strip(" ")) for part in line.split("…")) for line in expected}
    return [line for line, pattern in patterns.items() if not re.search(f"^ *{pattern}$", output, re.MULTILINE)]


def test_the_users_walk_works_on_a_pool_with_nothing_enabled(pool):
    pool.set_up()
    run("cp", "-r", PROJECT, "/home/submitter/checkout", user="submitter")
    terminal, steps = Terminal("submitter", "/home/submitter/checkout"), steps_of("docs/first-report.md")
    assert f"{steps[0][0]}\n{steps[1][0]}\n" in (PROJECT / "README.md").read_text()
    for command, expected in steps:
        terminal.type(command, expected)
    assert "request_memory = 256" in Path("/home/submitter/walk/report.html").read_text()


def test_the_admins_walk_leaves_the_node_open_and_metered(pool):
    # The sandbox shares its load, its swap and its clock with whatever else runs on the machine.
    pool.set_up(config="CONDOR_HOOKS_HEALTH_SKIP = load, swap, pressure, clock\nUPDATE_INTERVAL = 2")
    terminal = Terminal(None)
    try:
        for command, expected in steps_of("docs/rollout.md"):
            if command.startswith("condor_history"):
                pool.submit("sleep 1").finished()
            terminal.type(command, expected)
        assert pool.submit("sleep 1").finished()["ChirpUsageIsFinal"] is True
    finally:
        pool.forget_setup()
