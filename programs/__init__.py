"""Programs that ship with the simulator, found by their file names."""
