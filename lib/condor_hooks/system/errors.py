"""The error that the command line shows without a traceback."""


class UserError(Exception):
    """Something the user can fix. The message names the cause and the fix."""
