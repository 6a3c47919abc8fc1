"""Evening out exposure and colour from frame to frame, while keeping their slow changes."""

import cv2
import numpy as np

_SIGMA_FRAMES = 6
# A frame this many times as bright as another shows day beside night, which is no flicker.
_OTHER_LIGHT = 3.0
_LARGEST_GAIN = 3.0
_SHOULDER = 8


def channel_means(pixels: np.ndarray) -> np.ndarray:
    """The mean red, green and blue, (3,), of a grey or colour image."""
    return np.broadcast_to(cv2.mean(pixels)[: 3 if pixels.ndim == 3 else 1], 3)


def steady_means(means: np.ndarray) -> np.ndarray:
    """Smooth each frame's channel means, (frames, 3), by local linear regression on their logarithms.

    The window is Gaussian, and leaves out frames in another light. A frame whose means are NaN or not
    positive is left out too, and keeps them.
    """
    steady = means.copy()
    known = np.flatnonzero((means > 0).all(axis=1))
    logs = np.log(means[known])
    brightness, reach = logs.mean(axis=1), 3 * _SIGMA_FRAMES
    for at, frame in enumerate(known):
        near = slice(max(at - reach, 0), at + reach + 1)
        lags = (known[near] - frame) / _SIGMA_FRAMES
        is_alike = np.abs(brightness[near] - brightness[at]) < np.log(_OTHER_LIGHT)
        design = np.stack([np.ones_like(lags), lags])
        weighted = design * np.exp(-(lags**2) / 2) * is_alike
        # The small ridge keeps the slope at 0 where a frame has too few neighbours to show one.
        level, _ = np.linalg.solve(weighted @ design.T + np.diag([0, 0.1]), weighted @ logs[near])
        steady[frame] = np.exp(level)
    return steady


def with_means(pixels: np.ndarray, target: np.ndarray, is_8_bit: bool) -> np.ndarray:
    """Scale each channel of a float32 image so that its mean is the `target`, (3,).

    For 8-bit levels the gain fades out towards white, so that highlights neither clip nor turn grey.
    """
    channels = cv2.split(pixels)
    wanted = target if len(channels) == 3 else [target.mean()]
    scale = _with_shoulder if is_8_bit else _with_gain
    return cv2.merge(
        [scale(plane, mean) if mean > 0 else plane for plane, mean in zip(channels, wanted, strict=True)]
    )


def _with_gain(channel: np.ndarray, wanted: float) -> np.ndarray:
    mean = cv2.mean(channel)[0]
    return channel * np.float32(_limited(wanted / mean)) if mean > 0 else channel


def _with_shoulder(channel: np.ndarray, wanted: float) -> np.ndarray:
    """Apply g·x / (1 + (gᵏ − 1)·xᵏ)^(1/k) for x from 0 to 1, with the gain g found from the histogram."""
    levels = np.rint(channel).clip(0, 255).astype(np.uint8)
    shares, x = np.bincount(levels.ravel(), minlength=256) / levels.size, np.linspace(0, 1, 256)
    gain, curve = 1.0, 255 * x
    for _ in range(8):
        gain = _limited(gain * wanted / max(shares @ curve, 1e-3))
        curve = 255 * gain * x / (1 + (gain**_SHOULDER - 1) * x**_SHOULDER) ** (1 / _SHOULDER)
    return cv2.LUT(levels, curve.astype(np.float32))


def _limited(gain: float) -> float:
    return min(max(gain, 1 / _LARGEST_GAIN), _LARGEST_GAIN)
