"""Closes a node that fails everyone's jobs in seconds."""
