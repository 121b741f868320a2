"""What a run asked for and used: one module for each resource."""
