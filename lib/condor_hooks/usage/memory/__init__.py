"""The gauges, which follow a job's processes and find the peak of their memory."""
