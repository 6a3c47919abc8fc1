"""Other tests trust the generator's masks and clean backgrounds."""

from datetime import timedelta

import cv2
import numpy as np
import pytest

from sample_data.generate import START, Camera


@pytest.mark.parametrize(
    "switches",
    [{}, {"infrared": True, "seasons": True}, {"shake": 2, "clock": True}, {"reaimed_at": START}],
    ids=str,
)
def test_a_frame_differs_from_its_clean_background_only_at_its_mask(switches):
    camera = Camera(size=(120, 160), objects=0, parked=(START, START + timedelta(hours=20)), **switches)
    *occupied, vacated = camera.shots(4, every=timedelta(hours=8))
    assert not vacated.mask.any()
    assert np.array_equal(vacated.frame, vacated.clean)
    for shot in occupied:
        changed = (shot.frame != shot.clean).any(axis=2)
        near_mask = cv2.dilate(shot.mask.astype(np.uint8), np.ones((7, 7))) > 0
        assert changed[shot.mask].mean() > 0.9
        assert not changed[~near_mask].any()
        assert np.array_equal(camera.shot(shot.when).frame, shot.frame)
