#!/bin/bash
# What `make demo-pool` runs inside a throwaway pool.
set -euo pipefail
show() { printf '\n$ %s\n' "$*"; "$@"; }

tests/sandbox/pool-up
condor_version | head -n 1
show make -s install
show condor-hooks enable has_numpy job-usage job-pid autosize
show condor_reconfig

cd ~submitter
install -m 755 /dev/stdin job.py <<'JOB'
#!/usr/bin/python3
import os, time
import numpy

print("my PID is", os.getpid())
numpy.ones(300 * 2**20 // 8)  # 300 MiB, for a moment
time.sleep(5)
JOB
printf '%s\n' 'executable = job.py' 'Requirements = has_numpy' 'request_memory = 512' 'output = job.out' 'queue' >job.sub
show cat job.sub
show runuser -u submitter -- condor_submit job.sub
timeout 120 bash -c 'until condor_q -allusers -af ChirpJobPid | grep -q "^[0-9]"; do sleep 0.2; done'
show condor_q -allusers -af JobPid ChirpJobPid
show condor-hooks ps
timeout 120 bash -c 'until condor_history -af ClusterId | grep -q .; do sleep 0.2; done'
show cat job.out
show condor_history -af:h ChirpPeakRssKb ResidentSetSize

printf '\nThis pool now holds jobs that go over their memory, and one that needs 400 MiB asks for 128.\n'
printf '%s\n' 'use POLICY : HOLD_IF_MEMORY_EXCEEDED' 'STARTER_UPDATE_INTERVAL = 1' 'STARTER_INITIAL_UPDATE_INTERVAL = 2' \
  'POLLING_INTERVAL = 1' >/etc/condor/config.d/50-site.conf
show condor_reconfig
install -m 755 /dev/stdin big.py <<'JOB'
#!/usr/bin/python3
import time

held = b"x" * (400 << 20)
time.sleep(15)
JOB
# Or it would inherit the first job's slot of 512 MiB.
timeout 120 bash -c 'while condor_status -constraint DynamicSlot -af Name | grep -q .; do sleep 0.2; done'
printf '%s\n' 'executable = big.py' 'request_memory = 128' '+AutoSize = true' 'queue' >big.sub
show cat big.sub
show runuser -u submitter -- condor_submit big.sub
timeout 240 bash -c 'until condor_history 2 -af ClusterId | grep -q .; do sleep 0.2; done'
show condor_history 2 -af:l ExitCode RequestMemory AutoSizeReason
show condor-hooks autosize status
