"""The table of figures, and the record of a run that holds them."""
