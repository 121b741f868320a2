"""Startd probes, job hooks and reports for HTCondor."""

__version__ = "1.1.0"
