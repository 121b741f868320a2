"""NVIDIA GPUs."""

from __future__ import annotations

from functools import partial

from ...htcondor.settings import Setting, Settings
from ..verdicts import FAILED, PASSED, Checks, Verdict

GPUS = Setting("HEALTH_GPUS", "0", "`gpu`: how many NVIDIA GPUs must answer, with no uncorrectable memory error")
SETTINGS = (GPUS,)


def gpu(expected: int, was_failing: bool) -> Verdict:
    """NVML raises for a driver that is not loaded, and for a GPU that has fallen off the bus."""
    import pynvml

    pynvml.nvmlInit()
    if (count := pynvml.nvmlDeviceGetCount()) < expected:
        return FAILED, f"{count} of {expected} GPUs are there"
    for index in range(count):
        device = pynvml.nvmlDeviceGetHandleByIndex(index)
        try:  # since the driver was loaded, so a reset clears it
            errors = pynvml.nvmlDeviceGetTotalEccErrors(
                device, pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
            )
        except pynvml.NVMLError_NotSupported:
            continue
        if errors:
            return FAILED, f"GPU {index} has {errors} uncorrectable errors"
    return PASSED


def checks(settings: Settings) -> Checks:
    expected = int(settings.number(GPUS, 1000))
    return {"gpu": partial(gpu, expected)} if expected else {}
