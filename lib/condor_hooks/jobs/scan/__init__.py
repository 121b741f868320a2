"""A block of history as ads. numpy visits every line, and Python only the values that are wanted."""
