"""A job's processes or cgroup, sampled over time, give its usage. Sizes are KiB throughout."""
