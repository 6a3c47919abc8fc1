"""Giving a scene the pretrained weights that its method and footage call for, if they can be had."""

from dataclasses import replace

import numpy as np

from rpca_cli.models.networks.transformer import VisionTransformer
from rpca_cli.models.networks.weights import Missing, Weights, available, found_again, load
from rpca_cli.models.scene.footage import Footage
from rpca_cli.models.scene.learning.learn_features import features_from_memory
from rpca_cli.models.scene.scene import Scene


def weights_for(scene: Scene, fetch: bool = True) -> Weights | Missing:
    if scene.weights:
        return found_again(scene.weights, fetch=fetch)
    return available(scene.weights_folder, fetch=fetch)


def needs_features(scene: Scene) -> bool:
    """Whether `auto` would use them. `deep` cannot be without."""
    return scene.method == "auto" and scene.footage == Footage.CHANGING


def equipped(scene: Scene) -> Scene:
    """Under `auto`, the scene with the features that it needs, or without any and with what it `lacks`.

    A scene that was learnt without them gets them from the frames that it remembers.
    """
    if not needs_features(scene):
        return scene
    found = weights_for(scene)
    if isinstance(found, Missing):
        return replace(without_features(scene), lacks=found.message)
    scene, had = replace(scene, weights=found, lacks=""), scene.weights
    return scene if had else features_from_memory(scene)


def without_features(scene: Scene) -> Scene:
    return replace(
        scene,
        weights=None,
        views=tuple(replace(view, features=None) for view in scene.views),
        memory=replace(scene.memory, features=np.zeros((len(scene.memory), 0, 0, 0), np.int8)),
        unmatched=None if scene.weights else scene.unmatched,
    )


def network_for_close_ups(scene: Scene) -> VisionTransformer | Missing | None:
    """None where objects get no class. Thumbnails are not worth a download."""
    if scene.weights:
        return load(scene.weights)
    if scene.method == "pixels" or scene.footage == Footage.MICROSCOPE or scene.lacks:
        return None
    is_wanted = scene.footage != Footage.THUMBNAILS
    found = weights_for(scene, fetch=is_wanted)
    if isinstance(found, Missing):
        return found if is_wanted else None
    return load(found)
