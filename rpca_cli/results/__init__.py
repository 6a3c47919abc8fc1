"""A result folder: its catalogue, the run that fills it, and the labels that correct it."""
