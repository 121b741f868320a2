"""The bound on tmpfs files that no sample of a cgroup saw."""

import os
from types import SimpleNamespace

import pytest

from condor_hooks.usage.memory import brief_files
from condor_hooks.usage.sources.cgroup import MemorySample

# For each sample, in MiB: private and shared memory, all that was written so far, and whether a name came or went.
CASES = {
    "a file came and went": ([(50, 0, 0, False), (50, 0, 300, True)], 350),
    "it is no larger than the cgroup's mark": ([(50, 0, 0, False), (50, 0, 5000, True)], 1000),
    "the samples saw it": ([(50, 0, 0, False), (50, 100, 100, True), (50, 300, 300, False), (50, 0, 300, True)], 350),
    "pipes alone": ([(50, 0, 0, False), (50, 0, 5000, False), (50, 0, 9000, False)], 0),
    "semaphores at the start, and pipes later": ([(20, 0, 0, True), (500, 0, 5000, False), (500, 0, 9000, False)], 20),
}


@pytest.fixture
def ceiling_mb(tmp_path, monkeypatch):
    def after(samples):
        writes = SimpleNamespace(elsewhere_kb=0)
        monkeypatch.setattr(brief_files.Writes, "of_job", lambda pids: writes)
        files = brief_files.BriefFiles([str(tmp_path)], list)
        for number, (private, shared, written, has_changed) in enumerate(samples, 1):
            if has_changed:
                os.utime(tmp_path, (number, number))
            writes.elsewhere_kb = written * 1024
            sample = MemorySample((private + shared) * 1024, shared * 1024, 0, 1000 * 1024, 0)
            files.add(sample, thorough=number in (1, len(samples)))
        return files.ceiling_kb // 1024

    return after


@pytest.mark.parametrize("case", CASES)
def test_the_ceiling_is_what_was_written_while_names_changed(ceiling_mb, case):
    samples, expected = CASES[case]
    assert ceiling_mb(samples) == expected


def test_a_subfolder_can_hide_a_file_with_no_change_of_names(ceiling_mb, tmp_path):
    (tmp_path / "work").mkdir()
    assert ceiling_mb([(50, 0, 0, False), (50, 0, 300, False)]) == 350
