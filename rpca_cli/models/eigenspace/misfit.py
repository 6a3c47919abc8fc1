"""Telling outliers from what a few axes cannot fit in clean images.

In a fixed scene that is only noise. In images of something that turns, or of several faces, it is every edge
and small detail, and only a whole patch or a lone pixel can be told from it.
`residuals` and `known` are (frames, height, width, channels), in units of the model's residual scale.
"""

import cv2
import numpy as np

_EDGE_SHARE = 0.1
_LEAST_SHIFT = 0.2
_MOST_LIKENESS = 0.27
_LEAST_GROUND = 0.03
_USUAL_GROUND = 0.2
_GROUND_LEEWAY = 2
_LEAST_BODY = 0.1
_LEAST_OUTLINE = 0.005
_ROUNDING = 1e-2
_PATCH_SHARE = 1 / 6
_LEAST_SIDE = 18
_PATCH_MARGIN = 1.65
_LEAST_PATCH_SCALE = 0.5
# What is left of white noise after a Gaussian blur of one pixel, over what that blur takes away.
_BLURRED_NOISE = 0.33


def is_fixed_scene(built: np.ndarray, residuals: np.ndarray, known: np.ndarray) -> bool:
    """`built` are the reconstructions. An image that is too small for patches counts as one."""
    if min(built.shape[1:3]) < _LEAST_SIDE:
        return True
    is_ground = _ground(built + residuals)
    shift, likeness = _edges(built, residuals, known)
    is_on_ground = (is_ground & known.any(axis=3)).mean() > _USUAL_GROUND
    # A plain ground is a sign in itself, so less is asked of the edges.
    leeway = _GROUND_LEEWAY if is_on_ground else 1
    edges_move = likeness < _MOST_LIKENESS * leeway and shift > _LEAST_SHIFT / leeway
    return not (edges_move or _outline_moves(is_ground, ~known.max(axis=3)))


def _ground(images: np.ndarray) -> np.ndarray:
    """The pixels, (frames, height, width), that have just the colour of the corners, as around a cut-out."""
    corners = images[:, [0, -1]][:, :, [0, -1]]
    return np.asarray(np.abs(images - np.median(corners, axis=(0, 1, 2))).max(axis=3) < _ROUNDING)


def _outline_moves(is_ground: np.ndarray, is_unknown: np.ndarray) -> bool:
    """Whether the frames show something cut out, with an outline that differs between them."""
    never = ~(is_ground & ~is_unknown).any(axis=0)
    always = (is_ground | is_unknown).all(axis=0) & ~never
    # Bars above and below a picture are no ground, and a cut-out has a body, unlike things that pass.
    within = np.ix_(~always.all(axis=1), ~always.all(axis=0))
    if never.mean() < _LEAST_BODY or always[within].mean() < _LEAST_GROUND:
        return False
    return bool((~always & ~never).mean() > _LEAST_OUTLINE)


def _edges(built: np.ndarray, residuals: np.ndarray, known: np.ndarray) -> tuple[float, float]:
    """By how many pixels the fitted edges are usually off, and the usual correlation of two frames' edges."""
    shifts, gradients = [], []
    for image, residual, seen in zip(
        *(stack.mean(axis=3) for stack in (built, residuals, known)), strict=True
    ):
        gradient = np.stack(np.gradient(cv2.GaussianBlur(image, (0, 0), 1)))
        slope, smooth = np.hypot(*gradient), cv2.GaussianBlur(residual, (0, 0), 1)
        if (edges := (slope > np.quantile(slope, 1 - _EDGE_SHARE)) & (seen > 0)).any():
            noise = _BLURRED_NOISE * np.median(np.abs(residual - smooth)[edges])
            shifts.append(np.median((np.abs(smooth[edges]) - noise) / slope[edges]))
            gradients.append(gradient.ravel() / np.linalg.norm(gradient))
    if len(shifts) < 2:
        return 0.0, 1.0
    likeness = (np.array(gradients) @ np.transpose(gradients))[np.triu_indices(len(gradients), 1)]
    return float(np.median(shifts)), float(np.median(likeness))


def patch_scale(residuals: np.ndarray, known: np.ndarray, limit: float) -> float:
    """The divisor that brings the worst patch of a usual frame well under `limit`."""
    frames = (
        (np.abs(residual).max(axis=2), seen.any(axis=2))
        for residual, seen in zip(residuals, known, strict=True)
    )
    usual = np.median([_patch_sizes(sizes, seen, _side(sizes)).max() for sizes, seen in frames])
    return max(float(_PATCH_MARGIN * usual / limit), _LEAST_PATCH_SCALE)


def beyond_misfit(
    sizes: np.ndarray, known: np.ndarray, scale: float, side: float | None = None
) -> np.ndarray:
    """One frame's absolute residuals, (height, width), as far as a patch of `side` pixels bears them out.

    A lone pixel is kept too, since misfit runs along lines.
    """
    side = _side(sizes) if side is None else max(round(side), 1) | 1
    patches = cv2.dilate(_patch_sizes(sizes, known, side), np.ones((side, side), np.uint8))
    around = np.lib.stride_tricks.sliding_window_view(np.pad(sizes, 1, "reflect"), (3, 3))
    third_largest = np.sort(around.reshape(*sizes.shape, 9))[..., -3]
    return np.maximum(np.minimum(sizes, patches) / scale, (sizes - 2 * third_largest) / max(scale, 1))


def _side(image: np.ndarray) -> int:
    return round(_PATCH_SHARE * min(image.shape)) | 1


def _patch_sizes(sizes: np.ndarray, known: np.ndarray, side: int) -> np.ndarray:
    """A geometric mean of the known values around each pixel, in which a few large ones count for little."""
    total, count = (cv2.blur(plane.astype(np.float32), (side, side)) for plane in (np.log1p(sizes), known))
    return np.expm1(total / np.maximum(count, 0.1))
