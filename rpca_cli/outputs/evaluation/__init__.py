"""`evaluate`: masks, reconstructions, verdicts or categories scored against the truth."""

from rpca_cli.outputs.evaluation.choosing import evaluate

__all__ = ["evaluate"]
