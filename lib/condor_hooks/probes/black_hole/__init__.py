"""Closes a node that fails jobs in seconds, by a fault of its own."""
