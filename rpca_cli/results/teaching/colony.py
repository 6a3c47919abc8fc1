"""Learning what a colony's members look like from how many there are in some frames.

A frame is a fine grid of the transformer's features. Members are the peaks of a matched filter on that grid.
The filter is found by turns: a frame with a count of n gives its n highest peaks as examples, and its next
few as counter-examples. A frame's peaks come from the other frames' examples, so no mistake confirms itself.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

_FOLDS, _ROUNDS = 5, 5
# The first filter is the mean of the best few of each frame's most unusual places.
_CANDIDATES, _SEEDS_A_FRAME, _BEST_SEEDS = 96, 24, 8
_COUNTER_EXAMPLES, _COUNTER_WEIGHT = 3, 0.5
# Only half of what is usual at a place is taken off, because members have their favourite places.
_SCENERY_SHARE = 0.5
# Whitening adds this many times the mean variance, so that it does not blow up noise.
_SHRINKAGE = 1.0
_MISS_COST, _CUT_QUANTILE = 1.5, 0.3
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class CountedFrame(NamedTuple):
    """A frame with from `least` to `most` members. Frames of one visit share `group`.

    codes: (rows, columns, width). clicks: (rows, columns), 2 on a member, 1 on a false object, and else 0.
    """

    codes: np.ndarray
    least: int
    most: float
    group: int
    clicks: np.ndarray


class Colony(NamedTuple):
    """scenery: (rows, columns, width). whitening: (width, width). template: (width,).

    watched: (rows, columns), where to look. A peak over `cut` is a member.
    """

    scenery: np.ndarray
    whitening: np.ndarray
    template: np.ndarray
    cut: float
    watched: np.ndarray

    @classmethod
    def learn(cls, frames: Sequence[CountedFrame], watched: np.ndarray) -> tuple[Self, np.ndarray]:
        """Also gives each frame's `scores` by a filter that did not see its group.

        At least three groups must have members.
        """
        codes = np.stack([frame.codes for frame in frames])
        usual = codes.mean(0, dtype=np.float32)
        scenery = (_SCENERY_SHARE * usual + (1 - _SCENERY_SHARE) * usual.mean((0, 1))).astype(np.float16)
        sample = np.concatenate(
            [(one - scenery).reshape(-1, codes.shape[-1])[::3] for one in codes], dtype="f4"
        )
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        whitening = axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-6) @ axes.T
        colony = cls(scenery, whitening.astype(np.float32), np.zeros(0), 0.0, watched)
        looks = np.stack([colony._looks(one) for one in codes])
        least, most, groups = (np.array([frame[field] for frame in frames]) for field in (1, 2, 3))
        clicks, novelty = np.stack([frame.clicks for frame in frames]), _novelty(looks, groups) * watched
        folds, held_out, templates = _folds(groups, least), np.zeros(looks.shape[:3], np.float32), []
        for fold in np.unique(folds):
            rest = folds != fold
            given = _Given(looks[rest], least[rest], most[rest], groups[rest], clicks[rest])
            templates.append(_refined(given, _first_template(given, novelty[rest])))
            held_out[~rest] = looks[~rest] @ templates[-1]
        cut = _best_cut(_peaks(held_out, 2 * least.max() + 32)[1], least, most)
        return colony._replace(template=np.mean(templates, 0), cut=cut), held_out

    def scores(self, codes: np.ndarray) -> np.ndarray:
        """(rows, columns), how much each place looks like a member."""
        return self._looks(codes) @ self.template

    def members(self, scores: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Each one's box, as x, y, width and height in shares of the frame, and its score from 0.5 to 1."""
        padded, found = np.pad((scores - self.cut / 2).clip(0), 1), []
        steps, grid = np.arange(-1, 2), np.array(scores.shape[::-1])
        for row, column in np.argwhere((scores >= cv2.dilate(scores, _NEIGHBOURS)) & (scores > self.cut)):
            near = padded[row : row + 3, column : column + 3]
            shares = np.array([near.sum(0), near.sum(1)]) / near.sum()
            centre, sides = shares @ steps + (column + 0.5, row + 0.5), 1 / shares.max(1)
            start, end = ((centre + sign * sides / 2).clip(0, grid) / grid for sign in (-1, 1))
            found.append((np.append(start, end - start), self.chance(scores[row, column])))
        return found

    def chance(self, score: float) -> float:
        """From 0 to 1, and 0.5 at the cut."""
        return float(0.5 + np.tanh(2 * (score / self.cut - 1)) / 2)

    def _looks(self, codes: np.ndarray) -> np.ndarray:
        """Whitened features at unit length, and zero where nothing is watched."""
        looks = (codes.astype(np.float32) - self.scenery).reshape(-1, codes.shape[-1]) @ self.whitening
        looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-9
        return looks.reshape(codes.shape) * self.watched[..., None]


def count_errors(counts: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
    """In square roots, so that one member in an empty frame matters more than one among twenty."""
    found = np.sqrt(counts)
    return _MISS_COST * (np.sqrt(least) - found).clip(0) + (found - np.sqrt(most)).clip(0)


class _Given(NamedTuple):
    """The fields of `CountedFrame` for several frames, with `looks` for the codes."""

    looks: np.ndarray
    least: np.ndarray
    most: np.ndarray
    groups: np.ndarray
    clicks: np.ndarray

    def best(self, scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The looks, (frames, count, width), and the scores of each frame's peaks. Clicks come first."""
        places, heights = _peaks(np.where(self.clicks, 10 * self.clicks, scores).astype(np.float32), count)
        looks = self.looks.reshape(len(places), -1, self.looks.shape[-1])
        return looks[np.arange(len(places))[:, None], places], heights


def _peaks(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The flat places and the heights of each frame's highest peaks, (frames, count), in falling order."""
    tops = np.stack([np.where(one >= cv2.dilate(one, _NEIGHBOURS), one, -1).ravel() for one in scores])
    places = np.argsort(-tops, 1)[:, :count]
    return places, np.take_along_axis(tops, places, 1)


def _novelty(looks: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(frames, rows, columns), how unlike each place is to the same place in the two most alike frames."""
    by_place = looks.transpose(1, 2, 0, 3)
    likeness = np.where(groups[:, None] == groups, -1, by_place @ by_place.swapaxes(2, 3))
    return 1 - np.sort(likeness)[..., -2:].mean(-1).transpose(2, 0, 1)


def _folds(groups: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Each frame's fold. Groups stay whole, and each fold gets both full and empty ones."""
    _, inverse = np.unique(groups, return_inverse=True)
    return (np.argsort(np.argsort(np.bincount(inverse, least), kind="stable")) % _FOLDS)[inverse]


def _first_template(given: _Given, novelty: np.ndarray) -> np.ndarray:
    """From the unusual places whose like is found in other frames as often as those frames' counts say."""
    candidates, _ = given.best(novelty, _CANDIDATES)
    seeds = candidates[given.least > 0, :_SEEDS_A_FRAME]
    is_other = given.groups[:, None, None] != np.repeat(given.groups[given.least > 0], seeds.shape[1])
    seeds = seeds.reshape(-1, seeds.shape[-1])
    likeness, ranks = -np.sort(-(candidates @ seeds.T), 1), np.arange(candidates.shape[1])
    members = (ranks < given.least[:, None]) / np.sqrt(given.least.clip(1))[:, None]
    others = (ranks >= given.most[:, None]) & (ranks < given.most[:, None] + 2)
    of_members, of_others = (
        (likeness * (weights := one[..., None] * is_other)).sum((0, 1)) / (weights.sum((0, 1)) + 1e-9)
        for one in (members, others)
    )
    return seeds[np.argsort(of_others - of_members)[:_BEST_SEEDS]].mean(0)


def _refined(given: _Given, template: np.ndarray) -> np.ndarray:
    least, most, others = given.least[:, None], given.most[:, None], given.groups[:, None] != given.groups
    scores = given.looks @ template
    for _ in range(_ROUNDS):
        looks, heights = given.best(scores, 2 * least.max() + 32)
        ranks = np.arange(heights.shape[1])
        members, rivals = ranks < least, (ranks >= most) & (ranks < most + _COUNTER_EXAMPLES)
        if (is_empty := given.most == 0).any():
            # A frame that is only known to be occupied has a member wherever it beats the empty frames.
            members |= np.isinf(most) & (heights > np.quantile(heights[is_empty, 0], 0.9))
        of_members, of_rivals = (
            others @ (looks * one[..., None]).sum(1) / (others @ one.sum(1)).clip(1)[:, None]
            for one in (members, rivals)
        )
        templates = (of_members - _COUNTER_WEIGHT * of_rivals).astype(np.float32)
        templates /= np.linalg.norm(templates, axis=1, keepdims=True) + 1e-9
        scores = np.stack([one @ own for one, own in zip(given.looks, templates, strict=True)])
    return templates.mean(0)


def _best_cut(heights: np.ndarray, least: np.ndarray, most: np.ndarray) -> float:
    """Each cut is weighed by how well it counts, so that no single peak can tip the choice.

    Of those that count about as well, it takes a low one, since a few labels may lack the faint members.
    """
    cuts = np.linspace(0.05, 1, 191)
    errors = count_errors((heights > cuts[:, None, None]).sum(-1), least, most).sum(1)
    weights = np.exp(errors.min() - errors).cumsum()
    return float(np.interp(_CUT_QUANTILE * weights[-1], weights, cuts))
