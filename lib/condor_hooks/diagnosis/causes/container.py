"""The job's container did not start."""

from __future__ import annotations

import re

from ...jobs.holds import Cause, Stop
from ..finding import MACHINE, SITE
from .reasons import Told, with_reason

_OF_THE_MACHINE = Told("", "Tell the admin, and run elsewhere.", MACHINE)
_OF_THE_IMAGE = "Check the image's name, that the machines can read or pull it, and that the executable is in it."
# HTCondor passes on the words of Docker and Apptainer. The first that fits counts.
_WORDINGS = (
    (
        r"connect to the docker daemon|docker daemon running|docker\.sock|docker service|containerd\.sock",
        "because Docker does not answer on the machine",
        _OF_THE_MACHINE,
    ),
    (
        r"no space left|disk quota exceeded|not enough (free )?space",
        "because the machine has no space for the container's image",
        _OF_THE_MACHINE,
    ),
    (
        r"toomanyrequests|pull rate limit|too many requests",
        "because the registry limits how often the image is pulled",
        Told("", "Release the jobs later, or put the image in a registry that has no such limit.", SITE, True),
    ),
    (
        r"user namespace|loop device|fusermount|/dev/fuse|error creating overlay|cgroup|iptables|device driver",
        "because the machine cannot set up a container",
        _OF_THE_MACHINE,
    ),
)


def explain(stop: Stop) -> Told | None:
    if stop.cause is not Cause.CONTAINER:
        return None
    for words, clause, remedy in _WORDINGS:
        if re.search(words, stop.reason, re.IGNORECASE):
            return remedy._replace(clause=with_reason(clause, stop))
    return Told(with_reason("because the container did not start", stop), _OF_THE_IMAGE)
