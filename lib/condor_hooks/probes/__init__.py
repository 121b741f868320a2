"""Startd probes: checks return values, the runner isolates them, and `main` prints the ad."""
