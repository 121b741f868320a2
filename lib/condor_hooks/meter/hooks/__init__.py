"""The hook route: the meter as another child of the starter."""
