"""A learnt model of any method, and learning, judging, restoring and categorising with it."""

from rpca_cli.model.categories import Match, categorise, learn_categories
from rpca_cli.model.facade import (
    Model,
    advance,
    annotated,
    axis_images,
    decode_size,
    fits,
    from_arrays,
    judge,
    learn_model,
    mean_image,
    notices,
    posterior,
    restore,
    to_arrays,
)
from rpca_cli.model.settings import LearnSettings, check_settings, require_updatable

__all__ = [
    "LearnSettings",
    "Match",
    "Model",
    "advance",
    "annotated",
    "axis_images",
    "categorise",
    "check_settings",
    "decode_size",
    "fits",
    "from_arrays",
    "judge",
    "learn_categories",
    "learn_model",
    "mean_image",
    "notices",
    "posterior",
    "require_updatable",
    "restore",
    "to_arrays",
]
