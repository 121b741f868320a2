"""The pool: its schedd, its slots, which slots take a job, and what its policies would do to one."""
