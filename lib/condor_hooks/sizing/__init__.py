"""A job's run, what is remembered of its kind, and what to request. Nothing here does I/O."""
