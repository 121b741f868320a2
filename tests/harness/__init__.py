"""What the tests and benchmarks that run inside a sandbox share."""
