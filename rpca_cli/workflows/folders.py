"""A root whose first-level folders are cameras or categories."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.frames import FrameSet, first_level_folders, list_files
from rpca_cli.tables.weights import read_frame_weights
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job


def jobs_by_folder(job: Job, kind: str, feedback: Feedback) -> dict[str, Job]:
    if len(job.inputs) != 1:
        raise UsageError(f"--per-{kind} takes one folder, which holds a folder for each {kind}")
    root = Path(job.inputs[0])
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; name the one that holds a folder for each {kind}")
    folders = first_level_folders(root, job.written)
    if not folders:
        raise InputError(f"{root} holds no folders; --per-{kind} needs one for each {kind}")
    if loose := list_files([root], replace(job.reading, recursive=False)):
        feedback.warn(
            f"frames directly in {root}, such as {min(loose).file}, are in no {kind} and are left out"
        )
    for maps in filter(Path.is_dir, job.map_paths()):
        if not any((maps / folder.name).is_dir() for folder in folders):
            raise InputError(f"{maps} has no folder for any {kind}; name them like {folders[0].name}")
    return {folder.name: job.within(folder) for folder in folders}


def weights_by_folder(table: Path, frame_sets: Mapping[str, FrameSet]) -> dict[str, np.ndarray]:
    """Split one table of weights, whose `frame` starts with the folder's name."""
    names = [f"{folder}/{ref.frame}" for folder, frames in frame_sets.items() for ref in frames.refs]
    left_out = [f"{folder}/{frame}" for folder, frames in frame_sets.items() for frame in frames.left_out]
    ends = np.cumsum([len(frames) for frames in frame_sets.values()])
    return dict(zip(frame_sets, np.split(read_frame_weights(table, names, left_out), ends[:-1]), strict=True))
