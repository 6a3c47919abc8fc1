"""Sorting frames into categories, by a subspace of pixels or of pretrained features for each."""
