#!/usr/bin/python3
"""Holds as many MiB as the file that is its argument says, for a moment."""

import sys
import time
from pathlib import Path

size = int(Path(sys.argv[1]).read_text())
data = b"x" * (size << 20)
time.sleep(1)
print(len(data))
