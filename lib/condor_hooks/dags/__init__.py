"""DAGMan's own files: what a DAG file says, and DAGMan's account of running it."""
