"""What the user says of frames: reading their tables, keeping their corrections, and learning from both."""
