"""One module for each resource. The meter runs those that the table of figures names."""
