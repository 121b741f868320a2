"""More machines for the sandbox's pool, and what `why` answers."""

import json
from contextlib import contextmanager

from .pool import CONFIG_DIR, JOB_ID, run, wait_for


@contextmanager
def machines(**startds):
    """A real startd for each name, on a machine NAME.test. A setting that starts with + is an attribute."""
    lines = [f"DAEMON_LIST = $(DAEMON_LIST) {' '.join(startds).upper()}", "JAVA ="]
    for name, settings in startds.items():
        run("install", "-d", "-o", "condor", f"/opt/{name}")
        own = {
            "NETWORK_HOSTNAME": f"{name}.test",
            "EXECUTE": f"/opt/{name}",
            "CONDOR_HOOKS_STATE_DIR": f"/opt/{name}/.state",
            "STARTD_LOG": f"$(LOG)/{name}Log",
            "STARTD_ADDRESS_FILE": "",
            "STARTD_CRON_JOBLIST": "none",
            "STARTD_ATTRS": " ".join(["Machine", *(key[1:] for key in settings if key[0] == "+")]),
            "Machine": f'"{name}.test"',
            **{key.lstrip("+"): value for key, value in settings.items()},
        }
        lines += [f"{name} = $(STARTD)", f"{name}_ARGS = -f -local-name {name}"]
        lines += [f"{name}.{key} = {value}" for key, value in own.items()]
    (CONFIG_DIR / "zzz-machines").write_text("\n".join(lines) + "\n")
    run("condor_reconfig", "-master")
    wanted = {f"{name}.test" for name in startds}
    try:
        wait_for(lambda: wanted <= set(slot_values("Machine")), "the other machines", 0.5)
        yield
    finally:
        (CONFIG_DIR / "zzz-machines").unlink(missing_ok=True)
        run("condor_reconfig", "-master")
        wait_for(lambda: not wanted & set(slot_values("Machine")), "the other machines to go", 0.5)


def slot_values(attribute, constraint="true"):
    return run("condor_status", "-constraint", constraint, "-af", attribute).stdout.splitlines()


def queue_ids(constraint):
    return _ids("condor_q", "-allusers", "-constraint", constraint)


def history_ids(constraint="true"):
    return _ids("condor_history", "-constraint", constraint)


def _ids(*query):
    return set(run(*query, "-af", JOB_ID).stdout.split())


def hooks(*words, user="submitter", **options):
    done = run("condor-hooks", *words, user=user, **options)
    assert "Traceback" not in done.stderr
    return done


class Answer:
    """One run of `why --json`, which many tests then look into."""

    def __init__(self, *words, **options):
        self.whole = json.loads(hooks("why", "--json", *words, **options).stdout)
        self.causes = self.whole["causes"]

    def __getitem__(self, job):
        (cause,) = (cause for cause in self.causes if getattr(job, "id", job) in cause["jobs"])
        return cause


def said(cause):
    return "\n".join([cause["sentence"], *cause["evidence"], cause.get("fix", ""), *cause["lines"], *cause["commands"]])


def paste(cause):
    run("bash", "-ec", "\n".join(cause["commands"]), user="submitter")


def submit_dag(pool, files):
    folder = pool.new_folder()
    for name, text in files.items():
        (folder / name).write_text(text)
    printed = run("condor_submit_dag", "work.dag", user="submitter", cwd=folder).stdout
    return folder, printed.partition("submitted to cluster ")[2].partition(".")[0]
