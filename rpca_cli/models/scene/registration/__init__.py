"""Bringing frames into one view: alignment, viewpoints, and the parts of a frame that show no scene."""
