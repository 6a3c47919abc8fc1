"""How well kinds are guessed from names and from a few labels, and the classifier's weights that fit best.

usage: python -m benchmarks.kinds PHRASES.txt RESULTS=LABELS.csv...

PHRASES.txt is as for `categorise --names`, and lists the kinds that count. LABELS.csv has `frame` and `kind`.
Each result folder is one camera. Its catalogue keeps the crops' features, so a second run is quick.
"""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from benchmarks.markdown import print_table
from rpca_cli.models.categories import words
from rpca_cli.models.categories.classifier import LEAST_CONFIDENCE, WEIGHTS, KindClassifier, Look
from rpca_cli.models.networks import siglip
from rpca_cli.models.networks.weights import choose
from rpca_cli.results.catalogue import Results
from rpca_cli.results.labels.looks import Observer
from rpca_cli.tables.names import read_names

# The labels of each kind, whether it has a name, and the part of a look that the labels teach.
SETTINGS = {
    "names": (0, True, "crop"),
    "1 label": (1, False, "crop"),
    "3 labels": (3, False, "crop"),
    "10 labels": (10, False, "crop"),
    "names and 1 label": (1, True, "crop"),
    "names and 3 labels": (3, True, "crop"),
    "3 labels, pictures gone": (3, False, "token"),
}
_DRAWS, _MOST_OF_A_KIND = 16, 40


class Trial(NamedTuple):
    """evidence: (frames, kinds, terms). `truth` is `kinds` for an unknown one.

    The `shares` of each kind's frames have the same sum.
    """

    setting: str
    evidence: np.ndarray
    truth: np.ndarray
    shares: np.ndarray

    def log_chances(self, weights: np.ndarray) -> np.ndarray:
        return log_softmax(np.pad(self.evidence @ weights, ((0, 0), (0, 1))), axis=1)


def looks_by_kind(folder: Path, table: Path, phrases: dict[str, str]) -> dict[str, list[Look]]:
    """The chief object of each labelled frame in which something was found, in order of time."""
    with table.open(encoding="utf-8") as file:
        truth = {row["frame"]: phrases[row["kind"]] for row in csv.DictReader(file) if row["kind"] in phrases}
    with Results.open(folder, live=True) as results:
        frames, observer = defaultdict(list), Observer(choose(), reads_words=True)
        for frame in results.frames("time"):
            if frame.frame in truth and frame.has_objects:
                frames[truth[frame.frame]].append(frame)
        spread = {kind: own[:: len(own) // _MOST_OF_A_KIND + 1] for kind, own in frames.items()}
        return {
            kind: [seen[0].look for seen in observer.objects(results, own)] for kind, own in spread.items()
        }


def trials(seed: int, looks: dict[str, list[Look]], vectors: dict[str, np.ndarray]) -> Iterator[Trial]:
    """The labelled frames of a kind follow each other. In half of the draws, some kinds are left unknown."""
    rng, rivals = np.random.default_rng(seed), np.stack([vectors[rival] for rival in words.RIVALS])
    for setting, (labelled, has_names, part) in SETTINGS.items():
        for draw in range(_DRAWS):
            count = [len(looks), len(looks), len(looks) - 1, rng.integers(1, len(looks))][draw % 4]
            known, examples, tests = rng.permutation(list(looks))[:count].tolist(), [], []
            for kind, own in looks.items():
                turn, shown = rng.integers(len(own)), min(labelled, max(len(own) - 1, 1)) * (kind in known)
                own = [Look(words=one.words, **{part: getattr(one, part)}) for one in own[turn:] + own[:turn]]
                examples += [(kind, one) for one in own[:shown]]
                tests += [([*known, kind].index(kind), one, 1 / len(own[shown:])) for one in own[shown:]]
            phrases = words.phrases_of([vectors[kind] for kind in known], rivals) if has_names else None
            classifier = KindClassifier.learn(known, examples, phrases)
            truth, tested, shares = zip(*tests, strict=True)
            evidence = np.stack(list(map(classifier.evidence, tested)))
            yield Trial(setting, evidence, np.array(truth), np.array(shares) / sum(shares))


def fitted(some: Sequence[Trial]) -> np.ndarray:
    """The weights under which the true kinds are likeliest, for crops."""
    some = [trial for trial in some if SETTINGS[trial.setting][2] == "crop"]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = 5e-5 * len(some) * weights @ weights, 1e-4 * len(some) * weights
        for trial in some:
            logs, places = trial.log_chances(weights), (np.arange(len(trial.truth)), trial.truth)
            errors = np.exp(logs)
            errors[places] -= 1
            total -= trial.shares @ logs[places]
            slope = slope + np.einsum("n,nk,nkt->t", trial.shares, errors[:, :-1], trial.evidence)
        return total, slope

    return minimize(loss, WEIGHTS, jac=True).x


def outcomes(some: Sequence[Trial]) -> np.ndarray:
    """(4, frames): the confidence, whether it is right, whether the kind is known, and the frame's share."""
    parts = []
    for trial in some:
        chances = np.exp(trial.log_chances(WEIGHTS))[:, :-1]
        is_known = trial.truth < chances.shape[1]
        parts.append([chances.max(axis=1), chances.argmax(axis=1) == trial.truth, is_known, trial.shares])
    return np.hstack(parts)


def main(names: str, *cameras: str) -> None:
    phrases = read_names(names)
    wanted = [*words.RIVALS, *set(phrases.values())]
    vectors = dict(zip(wanted, words.describe_names(siglip.fetch(), wanted), strict=True))
    every = [
        trial
        for number, camera in enumerate(cameras)
        for trial in trials(number, looks_by_kind(*map(Path, camera.split("=")), phrases), vectors)
    ]
    print(f"The weights that would fit these cameras best: {fitted(every).round(2).tolist()}")
    rows = []
    for setting in SETTINGS:
        sure, right, known, shares = outcomes([one for one in every if one.setting == setting])
        named = sure >= LEAST_CONFIDENCE
        figures = (right * named, known), ((1 - right) * named, known), (~named, 1 - known)
        rows.append([setting, *(f"{np.average(one, weights=shares * among):.2f}" for one, among in figures)])
    print_table(["given", "named rightly", "named wrongly", "unknown kinds left unnamed"], rows)
    sure, right, _, shares = outcomes([one for one in every if SETTINGS[one.setting][2] == "crop"])
    bins = {(low, high): (low < sure) & (sure <= high) for low, high in [(0.3, 0.5), (0.5, 0.8), (0.8, 1)]}
    rows = [
        [f"{low} to {high}", *(f"{np.average(one, weights=shares * within):.2f}" for one in (sure, right))]
        for (low, high), within in bins.items()
    ]
    print_table(["confidence", "its mean", "share right"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
