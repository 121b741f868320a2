"""`condor-hooks why`: the diagnosis in words. It only reads: the queue, the history, the slots and the jobs' files."""
