"""What an admin does with the suite: install, enable, probe, doctor and ps."""
