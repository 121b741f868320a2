#!/usr/bin/python3
"""Holds as many MiB as its argument says, for a moment."""

import sys
import time

data = b"x" * (int(sys.argv[1]) << 20)
time.sleep(1)
print(len(data))
