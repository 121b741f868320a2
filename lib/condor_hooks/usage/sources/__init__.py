"""Where usage is read: a cgroup of either version, or the tree of processes."""
