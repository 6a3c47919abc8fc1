"""Each command as a plain function that returns a summary and reports through a `Feedback`."""
