# For the worker, through wrapper.inc, and read after the site's own files.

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

# The wrapper is in the job's cgroup, so that gets room for it. A limit of 0 is none.
CONDOR_HOOKS_QUESTION = $(CONDOR_HOOKS_NEEDS_WRAPPER) == 1 && $Fq(CGROUP_MEMORY_LIMIT_POLICY) =?= "hard"
if $(CONDOR_HOOKS_ANSWER)
  CGROUP_MEMORY_LIMIT_POLICY = custom
  CGROUP_HARD_MEMORY_LIMIT_EXPR = MY.Memory + $(CONDOR_HOOKS_WRAPPER_MB)
elif defined CGROUP_HARD_MEMORY_LIMIT_EXPR
  CGROUP_HARD_MEMORY_LIMIT_EXPR = ifThenElse(($(CGROUP_HARD_MEMORY_LIMIT_EXPR)) > 0, \
    ($(CGROUP_HARD_MEMORY_LIMIT_EXPR)) + $(CONDOR_HOOKS_WRAPPER_MB), 0)
endif
