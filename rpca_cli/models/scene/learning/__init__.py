"""Learning the subspace of a scene from a sample of its frames, and keeping it up to date."""
