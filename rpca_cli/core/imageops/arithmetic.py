"""Sums, quantiles and fast elementwise functions of stacks."""

import cv2
import numpy as np

from rpca_cli.core.records import Size


def size_of(stack: np.ndarray) -> Size:
    return stack.shape[-2], stack.shape[-1]


def totals(stack: np.ndarray) -> np.ndarray:
    """The sum of each image, with its two axes kept."""
    return stack.sum((-2, -1), keepdims=True)


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis."""
    order = np.argsort(values, axis=-1)
    running = np.take_along_axis(np.broadcast_to(weights, values.shape), order, -1).cumsum(-1)
    place = (running < share * running[..., -1:]).sum(-1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, place, -1), -1)[..., 0]


def log(stack: np.ndarray) -> np.ndarray:
    """Several times faster than numpy's."""
    return cv2.log(np.ascontiguousarray(stack).reshape(-1, stack.shape[-1])).reshape(stack.shape)


def positive(stack: np.ndarray) -> np.ndarray:
    """Zero what is negative, in place. Several times faster than `numpy.maximum` with a scalar."""
    return stack.clip(0, np.inf, out=stack)
