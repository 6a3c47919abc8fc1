"""A result folder's pages: as one HTML file to mail, as a complete site, or for `rpca review` to serve."""
