"""`condor-hooks report`: sources give blocks of ads, blocks give jobs, and jobs give groups and advice."""
