"""Pretrained transformers: fetching and checking their weights, and running them without PyTorch."""
