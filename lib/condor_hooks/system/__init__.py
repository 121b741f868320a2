"""The machine: /proc, pipes, syslog, units, the site's scripts and the suite's own files."""
