"""Finished jobs' ads become records, and the job-finished trigger delivers them."""
