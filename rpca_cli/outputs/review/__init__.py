"""The server of `rpca review`: the report's pages on the live catalogue, with a queue and a sample."""
