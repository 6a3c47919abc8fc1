"""Learning from a user's labels, through the frames' features. Nothing here reads or writes a file."""

from rpca_cli.results.teaching.examples import Example
from rpca_cli.results.teaching.lesson import Lesson, Opinion
from rpca_cli.results.teaching.teacher import teach

__all__ = ["Example", "Lesson", "Opinion", "teach"]
