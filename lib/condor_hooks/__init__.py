"""Startd probes, job hooks and reports for HTCondor."""

__version__ = "1.2.0"
