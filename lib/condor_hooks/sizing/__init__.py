"""How a run ended, which peak to trust, which jobs are of one kind, and what to request. Nothing here does I/O."""
