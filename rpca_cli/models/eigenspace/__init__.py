"""The published methods as a backend: a frame's raw pixel values are one column of the matrix."""
