"""A program that prints a line for each look at some GPUs: the seconds since the last, then `pid:KiB:percent` words.

Its argument is HTCondor's AssignedGPUs, or `all`. It stands alone, and ends when nobody reads.
"""

from __future__ import annotations

import sys
import time
from typing import Any

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0


def devices(nvml: Any, assigned: str) -> list[Any]:
    """HTCondor names a GPU by the start of its UUID. CUDA0 and the like are not in NVML's order, so they mean all."""
    names = set(assigned.lower().replace(",", " ").split())  # a GPU that is offered in shares is named once for each
    is_by_uuid = all(name.startswith(("gpu-", "mig-")) for name in names)
    found = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            whole = nvml.nvmlDeviceGetHandleByIndex(index)
        except nvml.NVMLError_NoPermission:  # another job's, which the cgroup hides
            continue
        # With MIG, only root may list the processes of the whole device.
        for device in _instances(nvml, whole) or [whole]:
            if not is_by_uuid or nvml.nvmlDeviceGetUUID(device).lower().startswith(tuple(names)):
                found.append(device)
    if len(found) < (len(names) if is_by_uuid else 1):
        raise LookupError(f"NVML does not show {assigned}")
    return found


def _instances(nvml: Any, device: Any) -> list[Any]:
    try:
        if nvml.nvmlDeviceGetMigMode(device)[0] != nvml.NVML_DEVICE_MIG_ENABLE:
            return []
    except nvml.NVMLError_NotSupported:
        return []
    found = []
    for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(device)):
        try:
            found.append(nvml.nvmlDeviceGetMigDeviceHandleByIndex(device, index))
        except (nvml.NVMLError_NotFound, nvml.NVMLError_NoPermission):
            continue
    return found


def look(nvml: Any, device: Any, since_microseconds: int) -> list[str]:
    processes = list(nvml.nvmlDeviceGetComputeRunningProcesses(device))
    try:
        processes += nvml.nvmlDeviceGetGraphicsRunningProcesses(device)
    except nvml.NVMLError_NotSupported:
        pass
    sizes = {each.pid: "-" if each.usedGpuMemory is None else each.usedGpuMemory // 1024 for each in processes}
    words = [f"{pid}:{size}:0" for pid, size in sizes.items()]
    try:
        samples = nvml.nvmlDeviceGetProcessUtilization(device, since_microseconds)
    except nvml.NVMLError_NotFound:  # no process was busy
        return words
    except (nvml.NVMLError_NotSupported, nvml.NVMLError_InvalidArgument, nvml.NVMLError_NoPermission):  # as under MIG
        return [*words, "0:0:-"]
    percents: dict[int, list[int]] = {}
    for sample in samples:
        if sample.pid and sample.smUtil <= 100:
            percents.setdefault(sample.pid, []).append(sample.smUtil)
    return words + [f"{pid}:0:{sum(values) / len(values):.1f}" for pid, values in percents.items()]


def main(assigned: str) -> None:
    import pynvml

    pynvml.nvmlInit()
    watched = devices(pynvml, assigned)
    started = last = time.monotonic()
    while True:
        since = int(time.time() * 1e6)
        time.sleep(min(max((last - started) / 10, _FIRST_PAUSE), _LONGEST_PAUSE))
        words = [word for device in watched for word in look(pynvml, device, since)]
        before, last = last, time.monotonic()
        print(f"{last - before:.3f}", *words, flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except Exception as error:
        print("error", *f"{type(error).__name__}: {error}".split(), flush=True)
