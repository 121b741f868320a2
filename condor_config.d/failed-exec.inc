# For the access point, through job-usage and job-pid. A worker holds a job whose program cannot start (last.inc).
# Where the worker's own policy replaces that, the job ends with 126 or 127, and this holds it all the same.
if ! defined SYSTEM_PERIODIC_HOLD_CondorHooksExec
  SYSTEM_PERIODIC_HOLD_NAMES = $(SYSTEM_PERIODIC_HOLD_NAMES) CondorHooksExec
  SYSTEM_PERIODIC_HOLD_CondorHooksExec = JobStatus =?= 2 && isInteger(ChirpExecErrno) && \
    ChirpUsageRunStart =?= JobCurrentStartDate && (ExitCode =?= 126 || ExitCode =?= 127)
  SYSTEM_PERIODIC_HOLD_CondorHooksExec_REASON = strcat("Failed to execute '", Cmd, "': (errno=", ChirpExecErrno, \
    ChirpExecErrno == 2 ? ": 'No such file or directory'" : (ChirpExecErrno == 13 ? ": 'Permission denied'" : \
    (ChirpExecErrno == 8 ? ": 'Exec format error'" : "")), ")")
  SYSTEM_PERIODIC_HOLD_CondorHooksExec_SUBCODE = ChirpExecErrno
endif

# HTCondor's own code for that hold is 6, which no policy can give. So the site's rule for releases, and the job's,
# are asked again as if the code were 6. A nested ad in a system policy sees the job only if it passes through eval().
if ! defined SYSTEM_PERIODIC_RELEASE_CondorHooksExec
  SYSTEM_PERIODIC_RELEASE_NAMES = $(SYSTEM_PERIODIC_RELEASE_NAMES) CondorHooksExec
  SYSTEM_PERIODIC_RELEASE_CondorHooksExec = (HoldReasonCode =?= 21 || HoldReasonCode =?= 26) && \
    regexp("Failed to execute '", HoldReason) =?= true && \
    (eval(strcat(string([HoldReasonCode = 6; Releases = ($(SYSTEM_PERIODIC_RELEASE:false))]), ".Releases")) =?= true || \
     eval(strcat("[HoldReasonCode = 6; Releases = ", unparse(PeriodicRelease) == "" ? "false" : unparse(PeriodicRelease), \
                 "].Releases")) =?= true)
endif
