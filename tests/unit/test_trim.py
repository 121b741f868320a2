import json
import subprocess
import sys

from condor_hooks.job.trim import _clean_file_mappings
from harness.pool import PROJECT

SCRIPT = f"""
import os, sys
sys.path.insert(0, "{PROJECT}/lib")
from condor_hooks.job import resident, trim
from condor_hooks.usage import procfs
before = procfs.memory(os.getpid()).files
trim.trim_memory()
after = procfs.memory(os.getpid()).files
import json
print(json.dumps([before, after, procfs.number(procfs.read("/proc/self/status"), b"THP_enabled:")]))
"""


def test_the_interpreter_holds_fewer_pages_and_still_works():
    before, after, takes_huge_pages = json.loads(subprocess.check_output([sys.executable, "-I", "-S", "-c", SCRIPT]))
    assert 0 < after < before
    assert not takes_huge_pages


def test_pages_that_exist_only_in_memory_are_left_alone():
    mappings = [
        ("1000-2000 r-xp 0 08:01 7 /usr/bin/python 3", 0, 0),
        ("2000-3000 r--p 0 08:01 7 /relocated", 4, 0),
        ("3000-4000 r--p 0 08:01 7 /relocated-and-swapped-out", 0, 4),
        ("4000-5000 rw-p 0 08:01 7 /writable", 0, 0),
        ("5000-6000 r-xp 0 00:00 0 [vdso]", 0, 0),
    ]
    smaps = "".join(f"{head}\nAnonymous: {own} kB\nSwap: {swap} kB\nVmFlags: rd\n" for head, own, swap in mappings)
    assert _clean_file_mappings(smaps.encode()) == [(0x1000, 0x2000)]
