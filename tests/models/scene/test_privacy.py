"""A model can be shared: it shows the scene, and neither its passers-by nor what was ignored."""

import numpy as np
import pytest

import rpca_cli
from rpca_cli.core.records import Observation
from rpca_cli.models import advance, to_arrays
from rpca_cli.models.scene.sample import FrameSample
from rpca_cli.models.scene.space import Space

SPACE = Space((120, 160), 3, 0, 255)


def remembered(model):
    return FrameSample.from_arrays(to_arrays(model)[0], "memory_").planes()


@pytest.mark.parametrize("learnt", [24, 16], ids=["learn", "update"])
def test_the_remembered_frames_have_the_background_where_objects_were(day, learnt):
    model = rpca_cli.learn(day.frames[:learnt], method="pixels")
    for frame in day.frames[learnt:24]:
        model = advance(model, [Observation(frame, frame.shape)], [0.05])[0]
    frames, clean = (np.stack([SPACE.planes(one) for one in stack[:24]]) for stack in (day.frames, day.clean))
    left, there = (
        np.abs(one - clean).sum(1)[16:][day.truth[16:24]].mean() for one in (remembered(model), frames)
    )
    assert left < 0.25 * there


def test_no_array_shows_what_was_ignored(day):
    frames, region = day.frames[:12].copy(), np.ones((120, 160), bool)
    secret = np.random.default_rng(0).integers(0, 255, (6, 8)).repeat(8, 0).repeat(8, 1)
    frames[:, 56:104, 48:112], region[56:104, 48:112] = secret[..., None], False
    arrays = to_arrays(rpca_cli.learn(frames, method="pixels", region=region))[0]
    for picture in arrays["mean"][..., 0], arrays["memory_codes"][0, 0]:
        assert abs(np.corrcoef(picture[56:104, 48:112].ravel(), secret.ravel())[0, 1]) < 0.3
