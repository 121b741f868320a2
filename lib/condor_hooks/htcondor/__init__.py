"""HTCondor itself: its versions and their hazards, its configuration, its tools and its codes."""
