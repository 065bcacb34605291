"""The compiled core: the engine (events, fabric, interpreter) and the coprocessor's kernels."""
