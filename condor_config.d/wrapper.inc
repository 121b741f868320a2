# For the worker, through job-usage. It undoes what HTCondor does differently under any job wrapper.
if ! defined CONDOR_HOOKS_WRAPPER_MB
  # The wrapper is one of the job's processes, and a job that fits without it must fit with it.
  CONDOR_HOOKS_WRAPPER_MB = 16

  # So a policy on MemoryUsage does not see that much. The schedd rounds the sample up, to a quarter of a power of
  # ten, and there the wrapper must come off first. A site's own metric stands.
  CONDOR_HOOKS_RAW_KB = max({ResidentSetSize_RAW - $(CONDOR_HOOKS_WRAPPER_MB) * 1024, 5})
  CONDOR_HOOKS_JOBS_KB = ifThenElse( \
    (ResidentSetSize == quantize(ResidentSetSize_RAW, pow(10, size(string(ResidentSetSize_RAW / 5))) / 4)) =?= true, \
    quantize($(CONDOR_HOOKS_RAW_KB), pow(10, size(string($(CONDOR_HOOKS_RAW_KB) / 5))) / 4), \
    ResidentSetSize > $(CONDOR_HOOKS_WRAPPER_MB) * 1024 ? ResidentSetSize - $(CONDOR_HOOKS_WRAPPER_MB) * 1024 : 1)
  CONDOR_HOOKS_QUESTION = $Fq(MEMORY_USAGE_METRIC) == "((ResidentSetSize+1023)/1024)"
  if $INT(CONDOR_HOOKS_NEEDS_WRAPPER)
    if $(CONDOR_HOOKS_ANSWER)
      MEMORY_USAGE_METRIC = (($(CONDOR_HOOKS_JOBS_KB) + 1023) / 1024)
    endif
  endif

  # The starter takes the job's stack_size as its own limit, and then needs over 256 KiB to check a wrapper's
  # permissions. So it is given more, and our wrapper sets the job's limit back. The job's queue is not changed.
  JOB_EXECUTION_TRANSFORM_NAMES = $(JOB_EXECUTION_TRANSFORM_NAMES) CondorHooksStack
  JOB_EXECUTION_TRANSFORM_CondorHooksStack @=end
    REQUIREMENTS StackSize > 0 && StackSize < 1048576
    EVALSET CondorHooksStackSize StackSize
    SET StackSize 1048576
  @end

  # last.inc adds to the site's policies, so the startd and the starter read it after all of the site's files.
  # A LOCAL_CONFIG_FILE that is a command takes no second name, and last.inc is then read here.
  CONDOR_HOOKS_IS_ON_A_WORKER = int(member($Fq(SUBSYSTEM), {"STARTD", "STARTER"}))
  CONDOR_HOOKS_LAST_CHARACTER = $SUBSTR(LOCAL_CONFIG_FILE,-1)
  CONDOR_HOOKS_QUESTION = $Fq(CONDOR_HOOKS_LAST_CHARACTER) == "|"
  if $(CONDOR_HOOKS_ANSWER)
    include ifexist : /usr/share/condor-hooks/condor_config.d/last.inc
  elif $INT(CONDOR_HOOKS_IS_ON_A_WORKER)
    LOCAL_CONFIG_FILE = $(LOCAL_CONFIG_FILE), /usr/share/condor-hooks/condor_config.d/last.inc
  endif
endif
