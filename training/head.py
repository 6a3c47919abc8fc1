"""Train the head. With --validate, leave out the validation cameras too."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from benchmarks.labelled import UNSCORED, is_object
from rpca_cli.core.execution import single_threaded
from rpca_cli.models.scene.detection import head as layout
from training.corpus import Part, parts_of
from training.fitting import export, fit
from training.head_network import Head
from training.losses import head_loss
from training.options import parser_for
from training.prepared import STEP, Example, kept
from training.sources import ANYWHERE, FIRST_OBJECT, IN_BOX, SCENERY, cutout_paths, read_manifest
from training.tokens import cached_tokens
from training.variations import Rng

_SHARES = {
    "real": 0.44,
    "staged": 0.32,
    "loose": 0.06,
    "filmed": 0.07,
    "video": 0.04,
    "generated": 0.03,
    "burst": 0.04,
}
# A step takes so many groups of whole frames, each of one shape, and one group of close-ups.
_GROUPS, _FRAMES, _CLOSE_UPS = 3, 3, 12
_WORDS = slice(layout.COMPARED.stop - 3, layout.COMPARED.stop - 1)


class Pool:
    """Examples by their shape, each with its chance of being drawn."""

    def __init__(self, parts: list[tuple[Part, list[Example]]], of_close_ups: bool) -> None:
        chosen = [
            (part, own)
            for part, examples in parts
            if (
                own := [
                    one for one in examples if bool(one.patches[0, 0, layout.IS_CLOSE_UP]) == of_close_ups
                ]
            )
        ]
        totals, self._groups = defaultdict(float), defaultdict(list)
        for part, own in chosen:
            # A long camera counts for more than a short one, but not in proportion.
            totals[part.sort] += len(own) ** 0.7
        for part, own in chosen:
            for one in own:
                chance = _SHARES[part.sort] * len(own) ** -0.3 / totals[part.sort]
                # Most of the close-ups that the product takes show nothing.
                chance *= 2 if of_close_ups and not (one.labels > UNSCORED).any() else 1
                self._groups[one.labels.shape].append((one, chance))
        self._chances = [np.array([chance for _, chance in group]) for group in self._groups.values()]

    def draw(self, count: int, rng: Rng) -> list[Example]:
        sums = np.array([one.sum() for one in self._chances])
        at = rng.choice(len(sums), p=sums / sums.sum())
        group = list(self._groups.values())[at]
        return [group[place][0] for place in rng.choice(len(group), count, p=self._chances[at] / sums[at])]


def _doubted(example: Example, planes: torch.Tensor, patches: torch.Tensor, rng: Rng) -> np.ndarray:
    """Weaken or take away some of the inputs, in place, with their channels last. Returns the labels."""
    labels, chance = example.labels, rng.random()
    planes[..., layout.PICTURE] *= float(np.exp(rng.normal(0, 0.25)))
    if rng.random() < 0.2:
        planes[..., 1:3], planes[..., 4:6] = 0, 0
    if not patches[0, 0, layout.HAS_BACKGROUND]:
        return labels
    # The detector has seen these cameras, and is less sure on others.
    planes[..., _WORDS] *= rng.uniform(0.6, 1.1) * (rng.random() > 0.12)
    planes[..., _WORDS] += rng.normal(0, 0.3)
    if not patches[0, 0, layout.HAS_CODES]:
        return labels
    is_plain = not ((labels == SCENERY) | (labels == IN_BOX) | (labels == ANYWHERE)).any()
    if chance < 0.07 and is_plain and not (labels >= FIRST_OBJECT + 30).any():
        planes[..., layout.COMPARED] = 0
        patches[..., [layout.HAS_BACKGROUND, layout.IS_BRIEF]] = 0
        patches[..., layout.DISTANCES.start : layout.SCENERY.stop] = 0
    elif 0.07 < chance < 0.17:
        patches[..., layout.HAS_TOKENS], patches[..., layout.TOKENS] = 0, 0
    elif 0.17 < chance < 0.23:
        patches[..., layout.HAS_CODES : layout.IS_CLOSE_UP], patches[..., layout.DISTANCES.start :] = 0, 0
        if is_object(labels).any() and planes[..., _WORDS.stop - 1].max() < -1.5:
            return np.full_like(labels, UNSCORED)
    return labels


def train(parts: list[tuple[Part, list[Example]]], steps: int, work: Path, rng: Rng) -> Head:
    frames, close_ups = Pool(parts, False), Pool(parts, True)
    network = Head().to(memory_format=torch.channels_last)

    def loss_of(examples: list[Example]) -> torch.Tensor:
        planes, patches = (
            torch.from_numpy(np.stack([one[part] for one in examples])).bfloat16().mul_(STEP)
            for part in (0, 1)
        )
        labels = np.stack([_doubted(*one, rng) for one in zip(examples, planes, patches, strict=True)])
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(planes.permute(0, 3, 1, 2), patches.permute(0, 3, 1, 2))
        has_tokens = patches[:, 0, 0, layout.HAS_TOKENS] > 0
        return head_loss([one.float() for one in outputs], labels, examples, has_tokens)

    def loss() -> torch.Tensor:
        whole = sum(loss_of(frames.draw(_FRAMES, rng)) for _ in range(_GROUPS)) / _GROUPS
        return 0.75 * whole + 0.25 * loss_of(close_ups.draw(_CLOSE_UPS, rng))

    return fit(network, loss, steps, 4e-3, work / "head.pt")


def save(network: Head, path: Path) -> None:
    inputs = {
        "planes": (layout.COMPARED.stop, *(layout.CELL * 4,) * 2),
        "patches": (layout.TOKENS.stop, 4, 4),
    }
    export(network, inputs, layout.OUTPUTS, path)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=int, default=7000)
    parser.add_argument("--stagings", type=int, default=190)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    sources = [one for one in read_manifest(options.data, options.manifest) if one.split != "test"]
    parts = parts_of(sources, cutout_paths(options.data, options.manifest), options.stagings, options.work)
    with cached_tokens(options.work):
        examples = [
            (part, kept(part.name, options.work, part.make))
            for part in parts
            if not (options.validate and part.source and part.source.split == "validation")
        ]
    save(train(examples, options.steps, options.work, np.random.default_rng(options.seed)), options.output)


if __name__ == "__main__":
    with single_threaded():
        main()
