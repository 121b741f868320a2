"""A block of ads as columns of values."""
