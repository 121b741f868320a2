"""HTCondor's numbers for a job's status, its universe and its holds."""

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING_OUTPUT, SUSPENDED = range(1, 8)
VANILLA, SCHEDULER, GRID, JAVA, PARALLEL, LOCAL = 5, 7, 9, 10, 11, 12

BY_HAND, JOB_POLICY, STARTD_POLICY, SYSTEM_POLICY, OUT_OF_RESOURCES = 1, 3, 21, 26, 34
SUBMITTED_ON_HOLD, SPOOLING = 15, 16
FIRST_VACATE_CODE = 1000  # from here up, a code names an eviction
SHADOW_EXCEPTION, RECONNECT_FAILED = 1002, 1008
# The startd would not activate the claim, so the job never reached it. HTCondor 23 has only the first code.
REFUSALS = (1006, *range(1026, 1037))
CPUS_SUBCODE, MEMORY_SUBCODE, RUN_TIME_SUBCODE, DISK_SUBCODE = 101, 102, 103, 104
