"""The options that several commands share, each declared once, with a file for each group."""

from rpca_cli.cli.options.detecting import Detecting
from rpca_cli.cli.options.job import make_job
from rpca_cli.cli.options.learning import LearningOptions, method_names
from rpca_cli.cli.options.reading import Reading
from rpca_cli.cli.options.shared import (
    Format,
    Frames,
    Jobs,
    ResultFolder,
    SavedModel,
    Scheduler,
    fraction,
    option,
)

__all__ = [
    "Detecting",
    "Format",
    "Frames",
    "Jobs",
    "LearningOptions",
    "Reading",
    "ResultFolder",
    "SavedModel",
    "Scheduler",
    "fraction",
    "make_job",
    "method_names",
    "option",
]
