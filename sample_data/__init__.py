"""Generated scenes with true masks, for the demo, the tests and the benchmarks."""
