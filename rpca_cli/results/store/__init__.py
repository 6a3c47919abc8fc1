"""The files in an output folder: their formats, their locks, and which of them are ours to replace."""
