"""Runs two dask workers in turn: dask_cluster.py NAME MB_ASKED MB_USED MORE_ARGUMENTS, the last as Python text."""

import os
import re
import sys
import time
from pathlib import Path

import dask
from dask_jobqueue import HTCondorCluster
from distributed import Client


def work(mb):
    held = b"x" * (mb << 20)
    slot = int(re.search(r"(?m)^Memory = (\d+)", Path(os.environ["_CONDOR_MACHINE_AD"]).read_text())[1])
    time.sleep(600 if mb > slot else 4)  # until it is held, however long HTCondor takes to see that
    return len(held)


if __name__ == "__main__":
    dask.config.set({"distributed.deploy.lost-worker-timeout": "300s"})  # or it gives up a held worker after 15 s
    name, asked, used, more = sys.argv[1:]
    options = {"cores": 1, "memory": f"{asked}MiB", "disk": "10MB", "name": name, "nanny": False}
    options.update(scheduler_options={"host": "127.0.0.1", "dashboard_address": None}, **eval(f"dict({more})"))
    for _ in range(2):
        with (
            HTCondorCluster(worker_extra_args=["--memory-limit", "0"], **options) as cluster,
            Client(cluster) as client,
        ):
            cluster.scale(1)
            assert client.submit(work, int(used), retries=9).result() == int(used) << 20
