"""Arrays in, subspace out, in the papers' notation."""
