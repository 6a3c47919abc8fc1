"""What SigLIP makes of the names of kinds, and of objects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rpca_cli.core.records import ObjectClass
from rpca_cli.models.categories.classifier import Phrases
from rpca_cli.models.categories.descriptor import Box, close_up, stretched_box
from rpca_cli.models.networks import siglip

RIVALS = ObjectClass.ANIMAL.value, ObjectClass.PERSON.value, ObjectClass.VEHICLE.value, "patch of ground"
"""A name must fit an object better than these do. The first three are the classes."""
_PROMPTS = (
    "a photo of a {}.",
    "a camera trap photo of a {}.",
    "a black and white photo of a {} at night.",
    "a blurry infrared photo of a {}.",
)
# SigLIP's own factor from a cosine to log odds.
_SCALE = 117.3
# A species' name beats "animal" by about this much. Names such as "hiker" or "car" say less than that.
_HANDICAP = 4.0
# On a real animal, its name beats the other rivals by this much more than it beats "animal".
_MARGINS = np.array([0, 4, 4, 1])


def describe_names(folder: Path, phrases: Sequence[str]) -> np.ndarray:
    """Unit vectors, (phrases, width). `folder` holds SigLIP's files."""
    prompts = [prompt.format(phrase) for phrase in phrases for prompt in _PROMPTS]
    vectors = siglip.describe_phrases(folder, prompts).reshape(len(phrases), len(_PROMPTS), -1).mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def describe_object(folder: Path, pixels: np.ndarray, box: Box) -> np.ndarray:
    """A unit vector, (width,). It is the mean of two views, as SigLIP's answer turns on the framing."""
    vector = np.sum(
        [siglip.picture_tower(folder).describe(view(pixels, box)) for view in (close_up, stretched_box)], 0
    )
    return vector / np.linalg.norm(vector)


def class_of_name(vector: np.ndarray, rivals: np.ndarray) -> str:
    """Whether a name is that of an animal, a person or a vehicle. rivals: `RIVALS`, described."""
    return RIVALS[int((rivals[:3] @ vector).argmax())]


def phrases_of(vectors: Sequence[np.ndarray | None], rivals: np.ndarray) -> Phrases:
    """From each kind's described name, if it has one."""
    own = np.stack([0 * rivals[0] if one is None else one for one in vectors])
    classes = np.array([class_of_name(one, rivals) for one in own])
    is_general = (classes[:, None] == np.array(RIVALS)) & (classes[:, None] != ObjectClass.ANIMAL)
    is_general |= own @ rivals.T > 0.96
    handicaps = _HANDICAP * is_general - _MARGINS * (classes[:, None] == ObjectClass.ANIMAL)
    return Phrases(_SCALE * own, _SCALE * rivals, handicaps)
