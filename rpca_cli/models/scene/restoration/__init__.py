"""Rebuilding a frame without its objects and gaps."""
