"""What the standard library does not say about a pipe."""

import fcntl
import sys
import termios


def unread_bytes(descriptor: int) -> int:
    """Either end may be asked."""
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)
