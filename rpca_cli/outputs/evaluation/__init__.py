"""`evaluate`: masks, reconstructions, verdicts or categories scored against the truth."""
