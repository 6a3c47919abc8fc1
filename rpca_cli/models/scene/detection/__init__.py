"""From a frame and its background to a mask, objects and a verdict."""
