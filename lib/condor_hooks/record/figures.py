"""The table of figures. The job's attributes, the records, `run`'s output and the docs all follow from it."""

from __future__ import annotations

# When a figure first goes to the job's ad.
# IN_PASSING is live too, but only in updates that the schedd would have written anyway.
AT_START, LIVE, IN_PASSING, AT_END = "at start", "live", "in passing", "at end"
# How the parts of a run that restarts itself combine. WITH_PEAK is from the part that had the peak memory.
LAST, SUM, MAX, MEAN, JOIN, WITH_PEAK = "last", "sum", "max", "mean", "join", "with peak"


class Figure:
    def __init__(
        self,
        field: str,
        attribute: str,
        meaning: str,
        *,
        collector: str | None = None,
        label: str | None = None,
        sent: str = AT_END,
        combine: str = LAST,
        parts: tuple[str, ...] = (),
    ) -> None:
        """`field` is its name in records, and ends with its unit, `_kb` or `_seconds`, if it has one.

        `collector` names its module in usage/collectors, and `label` its line in `condor-hooks run`.
        With `parts`, the attribute is a nested ad, and each part is a field of its own.
        """
        self.field = field
        self.attribute = attribute
        self.meaning = meaning
        self.collector = collector
        self.label = label
        self.sent = sent
        self.combine = combine
        self.parts = parts
        self.fields = tuple(f"{part}_{field}" for part in parts) or (field,)


# fmt: off
FIGURES = (
    Figure("run_start", "ChirpUsageRunStart", "The `JobCurrentStartDate` of the run that the figures belong to",
           sent=AT_START),
    Figure("pid", "ChirpJobPid",
           "The PID of the user's program on its worker. Trust it only while the job runs. Left out in a PID namespace",
           sent=AT_START, label="PID"),
    Figure("pids", "ChirpJobPids", "The job's PIDs when last seen running, up to 64",
           collector="memory", sent=LIVE),
    Figure("rss_kb", "ChirpRssKb", "RSS when last seen running",
           collector="memory", sent=LIVE),
    Figure("peak_rss_kb", "ChirpPeakRssKb", "The most RSS that the job held in this run",
           collector="memory", sent=LIVE, combine=WITH_PEAK),
    Figure("peak_rss_source", "ChirpPeakRssSource",
           "`cgroup-v2`, `cgroup-v1`, `rusage` (the kernel's report to the job's parent) or `process-tree`",
           collector="memory", sent=LIVE, combine=WITH_PEAK),
    Figure("peak_rss_is_lower_bound", "ChirpPeakRssIsLowerBound", "True if a higher peak could have been missed",
           collector="memory", sent=LIVE),
    Figure("peak_rss_may_include_files", "ChirpPeakRssMayIncludeFiles",
           "True if the peak could be too high, by mapped or cached files, or for a job smaller than the wrapper",
           collector="memory", sent=LIVE, combine=WITH_PEAK),
    Figure("cpu_seconds", "ChirpCpuSeconds",
           "User and system time of all its processes. Without a cgroup, only on the wrapper route",
           collector="cpu", label="CPU time", combine=SUM),
    Figure("cpu_seconds_is_lower_bound", "ChirpCpuSecondsIsLowerBound",
           "True if some of that time could have been missed, as for a job with children and no cgroup",
           collector="cpu", combine=MAX),
    Figure("read_kb", "ChirpReadKb", "Block input, on the busiest device. Network file systems are not counted",
           collector="counters", label="Read", combine=SUM),
    Figure("written_kb", "ChirpWrittenKb", "Block output, likewise",
           collector="counters", label="Written", combine=SUM),
    Figure("oom_kills", "ChirpOomKills", "Processes that the OOM killer ended. With a cgroup only",
           collector="counters", combine=SUM),
    Figure("stall_seconds", "ChirpStallSeconds",
           "`[cpu = …; memory = …; io = …]`: time in which some process waited for each. With cgroup v2 only",
           collector="counters", combine=SUM, parts=("cpu", "memory", "io")),
    Figure("peak_swap_kb", "ChirpPeakSwapKb",
           "The most swap: the kernel's mark, or where it keeps none, the most at one sample. With a cgroup only",
           collector="swap", label="Peak swap", combine=MAX),
    Figure("peak_processes", "ChirpPeakProcesses", "The most processes seen at one sample",
           collector="memory", label="Processes", combine=MAX),
    Figure("peak_command", "ChirpPeakCommand",
           "The name, up to 15 bytes, of the process that held the most memory at the peak. Never its arguments",
           collector="command", label="Peak in", sent=IN_PASSING, combine=WITH_PEAK),
    Figure("timeline", "ChirpTimeline", "Memory and CPU over the whole run, in the format below",
           collector="timeline", sent=IN_PASSING, combine=JOIN),
    Figure("peak_disk_kb", "ChirpPeakDiskKb",
           "The most disk in the scratch folder, with the private /tmp and files that are deleted but open",
           collector="disk", label="Peak disk", combine=MAX),
    Figure("peak_disk_is_lower_bound", "ChirpPeakDiskIsLowerBound",
           "True if the job wrote enough between two scans to hide a higher peak, or a scan was not whole",
           collector="disk", combine=MAX),
    Figure("peak_gpu_memory_kb", "ChirpPeakGpuMemoryKb",
           "The most memory that its own processes held on its GPUs at one sample. Samples are up to 5 s apart",
           collector="gpu", label="GPU memory", combine=MAX),
    Figure("gpu_usage", "ChirpGpuUsage", "How many GPUs its own processes kept busy, on average. Left out under MIG",
           collector="gpu", label="GPUs busy", combine=MEAN),
    Figure("container_runtime", "ChirpContainerRuntime",
           "`apptainer`, where the PID is the runtime's and not the program's, or `docker`",
           sent=AT_START),
    Figure("exec_errno", "ChirpExecErrno", "Why the executable could not start, on the wrapper route"),
    Figure("end", "ChirpRunEnd",
           "`exit`, `signal`, `evict` (also hold and rm), `oom`, or `checkpoint` between two starts of the program"),
    # Last, so that it is never true before the figures are in.
    Figure("is_final", "ChirpUsageIsFinal",
           "True once the run is over and its figures are in. While false, they are the figures so far",
           sent=AT_START),
)
# fmt: on

ATTRIBUTES = {figure.field: figure.attribute for figure in FIGURES}


def as_attributes(record: dict[str, object]) -> dict[str, object]:
    """Every attribute of ours, with None for those that the record does not have."""
    attributes = {figure.attribute: record.get(figure.field) for figure in FIGURES}
    for figure in FIGURES:
        if known := {part: record[field] for part, field in zip(figure.parts, figure.fields) if field in record}:
            attributes[figure.attribute] = known
    return attributes


def as_fields(attributes: dict[str, object]) -> dict[str, object]:
    """The reverse, without what is not known."""
    fields = {}
    for figure in FIGURES:
        value = attributes.get(figure.attribute)
        if not figure.parts:
            fields[figure.field] = value
        elif isinstance(value, dict):
            fields.update(zip(figure.fields, map(value.get, figure.parts)))
    return {field: value for field, value in fields.items() if value is not None}
