# For the worker, through job-usage. It undoes two things that HTCondor does differently under any job wrapper.
if ! defined CONDOR_HOOKS_CANNOT_START
  # A job whose program cannot start is held, but under a wrapper the starter sees only an exit status. So our wrapper
  # chirps the failure and waits, and the startd stops the job at once. For every other job the site's policy stands.
  # From HTCondor 25.3 the starter sends chirped attributes in an ad of their own.
  CONDOR_HOOKS_FAILURE = (TARGET.ChirpStartFailure ?: TARGET.ChirpDelayedAttrs.ChirpStartFailure)
  CONDOR_HOOKS_CANNOT_START = isBoolean($(CONDOR_HOOKS_FAILURE).hold)
  PREEMPT = ifThenElse($(CONDOR_HOOKS_CANNOT_START), true, $(PREEMPT:false))
  WANT_SUSPEND = ifThenElse($(CONDOR_HOOKS_CANNOT_START), false, $(WANT_SUSPEND:false))
  WANT_VACATE = ifThenElse($(CONDOR_HOOKS_CANNOT_START), false, $(WANT_VACATE:true))
  # -1 holds even in a peaceful shutdown.
  MAXJOBRETIREMENTTIME = ifThenElse($(CONDOR_HOOKS_CANNOT_START), -1, $(MAXJOBRETIREMENTTIME:0))
  # If it is the site's own wrapper that is missing, the job is not held, and goes on to another slot.
  WANT_HOLD = ifThenElse($(CONDOR_HOOKS_CANNOT_START), $(CONDOR_HOOKS_FAILURE).hold, $(WANT_HOLD:false))
  WANT_HOLD_SUBCODE = ifThenElse($(CONDOR_HOOKS_CANNOT_START), $(CONDOR_HOOKS_FAILURE).errno, \
    $(WANT_HOLD_SUBCODE:undefined))
  WANT_HOLD_REASON = ifThenElse($(CONDOR_HOOKS_CANNOT_START), $(CONDOR_HOOKS_FAILURE).reason, \
    $(WANT_HOLD_REASON:undefined))

  # The starter takes the job's stack_size as its own limit, and then needs over 256 KiB to check a wrapper's
  # permissions. So it is given more, and our wrapper sets the job's limit back. The job's queue is not changed.
  JOB_EXECUTION_TRANSFORM_NAMES = $(JOB_EXECUTION_TRANSFORM_NAMES) CondorHooksStack
  JOB_EXECUTION_TRANSFORM_CondorHooksStack @=end
    REQUIREMENTS StackSize > 0 && StackSize < 1048576
    EVALSET CondorHooksStackSize StackSize
    SET StackSize 1048576
  @end
endif
