"""Made-up processes and cgroups, for testing the meter's arithmetic one sample at a time."""

from types import SimpleNamespace

from condor_hooks.system import procfs
from condor_hooks.usage.memory.gauge import Ending
from condor_hooks.usage.sources.cgroup import MemorySample

MIB = 1024
STARTER, JOB = 50, 100


class Processes:
    """Stands in for /proc. Sizes are in MiB."""

    def __init__(self, monkeypatch):
        self.files, self._last_pid = {}, 0
        monkeypatch.setattr(procfs, "read", lambda path: self.files.get(path, b""))
        monkeypatch.setattr(procfs, "numbered", lambda folder: sorted(self._pids()) if folder == "/proc" else [])
        self.set(1, parent=0, session=1, started=0)
        self.set(STARTER, "condor_starter", parent=1, session=STARTER, started=1)

    def _pids(self):
        return {int(path.split("/")[2]) for path in self.files if path.endswith("/stat")}

    def set(self, pid, name="job", parent=STARTER, held=1, files=0, mark=0, share=None, cpu=0, reaped=0, **more):
        more = {"session": JOB, "started": 10, "state": "S", "faults": 0, "flags": 0, "environment": "", **more}
        ticks = [round(seconds * procfs.TICKS_PER_SECOND) for seconds in (cpu, 0, reaped, 0)]
        fields = [
            more["state"],
            parent,
            0,
            more["session"],
            0,
            0,
            more["flags"],
            0,
            more["faults"],
            0,
            0,
            *ticks,
            0,
            0,
            1,
            0,
            more["started"],
        ]
        sizes = {"VmHWM": max(mark, held + files), "RssAnon": held, "RssFile": files}
        texts = {
            "stat": f"{pid} ({name}) {' '.join(map(str, fields))}",
            "status": f"Name: x\nPPid: {parent}\n"
            + "".join(f"{key}: {mb * MIB} kB\n" for key, mb in sizes.items() if more["state"] != "Z"),
            "smaps_rollup": f"x\nPss_Anon: {(held if share is None else share) * MIB} kB\n",
            "environ": more["environment"],
            f"task/{pid}/children": " ".join(map(str, more.get("children", ()))),
        }
        self._last_pid += pid not in self._pids()
        self.files.update({f"/proc/{pid}/{file}": text.encode() for file, text in texts.items()})
        self.files["/proc/loadavg"] = b"0 %d" % self._last_pid

    def end(self, *pids):
        self.files = {path: text for path, text in self.files.items() if path.split("/")[2] not in map(str, pids)}


class Cgroup:
    source, folder = "cgroup-v2", "/job"

    def __init__(self, *pids):
        self.members, self.cpu, self.totals, self.swap, self.is_gone = list(pids), 0, {}, (0, 0), False
        self.set(1)

    def set(self, held, peak=0, faulted=0, shared=0, other=0):
        """The marks only rise."""
        before = getattr(self, "sizes", (0,) * 5)
        self.sizes = held, shared, other, max(peak, held + other, before[3]), max(faulted, held, before[4])

    def memory(self):
        return None if self.is_gone else MemorySample(*(mb * MIB for mb in self.sizes))

    def pids(self):
        return list(self.members)

    def counters(self):
        return dict(self.totals)

    def cpu_seconds(self):
        return self.cpu

    def swap_kb(self):
        return self.swap

    def close(self):
        self.is_gone = True


def ending(mark=0, cpu=0, had_children=False, inherited=5):
    rusage = SimpleNamespace(
        ru_maxrss=mark * MIB, ru_utime=cpu * 0.75, ru_stime=cpu * 0.25, ru_inblock=21, ru_oublock=41
    )
    return Ending(rusage, inherited * MIB, had_children)
