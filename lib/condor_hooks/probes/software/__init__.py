"""One module for each kind of software, with its `SETTINGS` and a function `checks`."""
