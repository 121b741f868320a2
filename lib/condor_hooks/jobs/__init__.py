"""The only code that reads job ads: where they come from, and how each job's last run ended."""
