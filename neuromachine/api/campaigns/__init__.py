"""Fault campaigns: many runs of one image, each with other faults."""

TRIALS = 40  # For each number of faults, by default.
