"""Training: the backward pass of a model, and the loops that run it on the machine."""
