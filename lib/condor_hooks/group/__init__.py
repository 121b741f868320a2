"""`condor-hooks group`: a manager and its helpers find each other, and the manager hears of preemptions."""
