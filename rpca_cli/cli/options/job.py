"""From a command's options to its `Job`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rpca_cli.cli.options.learning import LearningOptions
from rpca_cli.cli.options.reading import Reading

if TYPE_CHECKING:
    from rpca_cli.workflows.job import Job


def make_job(
    frames: list[str],
    output: Path,
    reading: Reading,
    learning: LearningOptions,
    default_method: str = "auto",
    is_learnt: bool = False,
    **more: Any,
) -> "Job":
    """If the model `is_learnt` already, the options are checked against its method once it is read."""
    from rpca_cli.models import check_settings
    from rpca_cli.workflows.job import Job

    settings = learning.settings(default_method)
    if more.get("model"):
        learning.check_unused()
    elif not is_learnt:
        check_settings(settings)
    return Job(
        frames,
        output,
        reading.options(),
        learning=settings,
        frame_weights=learning.frame_weights,
        eigenimages=learning.eigenimages,
        **more,
    )
