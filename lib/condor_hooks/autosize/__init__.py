"""Corrects queued jobs' memory requests from what their finished siblings needed."""
