from types import SimpleNamespace

import pytest

import rpca_cli
from tests.scenes import scene


@pytest.fixture(scope="session")
def day():
    """A day of captures and their model. Copy an array before changing it."""
    frames, truth, clean = scene(seed=11)
    for array in frames, truth, clean:
        array.flags.writeable = False
    return SimpleNamespace(
        frames=frames, truth=truth, clean=clean, model=rpca_cli.learn(frames, method="pixels")
    )
