"""`condor-hooks top`: the live view of a workflow."""
