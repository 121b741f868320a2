"""The figures of very many jobs, kept as columns and summed up for each group of like jobs."""
