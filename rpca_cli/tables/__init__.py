"""Every CSV table that is read or written."""
