"""One module for each kind of health check, with its `SETTINGS` and a function `checks`."""
