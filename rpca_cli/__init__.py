"""Weighted, missing-data and robust PCA for frames from a fixed camera."""
