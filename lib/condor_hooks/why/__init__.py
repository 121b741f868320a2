"""`condor-hooks why` and `condor-hooks top`. They only read: the queue, the history, the slots and the jobs' files."""
