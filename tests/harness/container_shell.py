"""What a user finds after `condor_ssh_to_job` into an Apptainer job."""

import subprocess

from .pool import container_image, wait_for

_PLACE = "readlink /proc/self/ns/mnt /proc/self/ns/pid | tr -d '\\n'"
_JOB = f"echo place $({_PLACE}); echo ready yes; exec sleep 600"
# The terminal echoes what is typed, so the quotes keep that from passing for the answer.
_TYPED = f"echo ans''wer $({_PLACE}) $MINE $APPTAINER_CONTAINER $PATH $(env | cut -d= -f1 | sort)\n"


def _ask(job):
    """The answer's words, or None while the starter takes no sessions yet."""
    command = ["setpriv", "--reuid=submitter", "--regid=submitter", "--clear-groups", "condor_ssh_to_job", job.id]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env={"PATH": "/usr/bin"}, text=True, **pipes) as session:
        session.stdin.write(_TYPED)
        session.stdin.flush()  # and it stays open, as HTCondor ends the session at the end of its input
        answers = (line.partition("answer ")[2].split() for line in session.stdout if "answer " in line)
        answer = next(answers, None)
        session.terminate()
    return answer


def shell_in_container(pool, route, config):
    """Whether the shell is in the job's namespaces, and what it has of the job's environment."""
    image, settings = container_image()
    pool.set_up(route=route, config=f"{settings}\n{config}")
    job = pool.submit(
        _JOB, container_image=image, transfer_container=False, stream_output=True, environment="MINE=mine"
    )
    job.wait_for_output("ready")
    place, *environment = wait_for(lambda: _ask(job), "condor_ssh_to_job", pause=1)
    pool.drain_queue()
    names = [word for word in environment if not word.startswith("_CONDOR_ANCESTOR")]
    return {"is in the job's namespaces": place == job.printed["place"], "environment": names}
