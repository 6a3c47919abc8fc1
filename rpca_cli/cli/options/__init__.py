"""The options that several commands share, each declared once, with a file for each group."""
