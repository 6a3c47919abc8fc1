"""Tracks: one object, followed from frame to frame."""

FORMAT_4 = ""
