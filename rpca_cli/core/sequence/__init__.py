"""What needs the frames in order: neighbours, camera moves and events."""
