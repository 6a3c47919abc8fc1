import numpy as np
import pytest

import rpca_cli
from experiments.covers import COVERS
from experiments.scenes import morphs
from rpca_cli.api.arrays import ArraySource
from rpca_cli.models import LearnSettings
from rpca_cli.models.categories.per_category import learn_categories
from tests.subspaces import PUBLISHED, learn, planted

NAMES = [str(kind) for kind in range(8)]


def members(name, count=10, start=0.0):
    return morphs(int(name), np.linspace(start, 1 - start, count), side=32)


@pytest.fixture(scope="module")
def shapes():
    return learn_categories({name: ArraySource(members(name)) for name in NAMES}, LearnSettings())


def share_right(models, frames, **options):
    answers = [match.category for match in rpca_cli.categorise(models, frames, **options)]
    return np.mean(np.array(answers) == np.repeat(NAMES, len(frames) // len(NAMES)))


@pytest.mark.parametrize("cover", COVERS)
def test_a_quarter_covered_changes_little(shapes, cover):
    frames = np.concatenate([members(name, 4, 0.15) for name in NAMES])
    covered = COVERS[cover](frames, np.random.default_rng(0))
    assert share_right(shapes, covered) >= max(0.93, share_right(shapes, covered, plain=True))


def test_the_plain_distance_is_the_papers(shapes):
    frame = members("3", 1, 0.3) + np.random.default_rng(0).normal(0, 5, (32, 32)).astype(np.float32)
    lengths = sorted(np.linalg.norm(rpca_cli.reconstruct(model, frame).residual) for model in shapes.values())
    (match,) = rpca_cli.categorise(shapes, frame, plain=True)
    assert (match.distance, match.uncertainty) == pytest.approx(
        (lengths[0], lengths[0] / lengths[1]), rel=1e-3
    )


@pytest.mark.parametrize("plain", [False, True])
def test_strangers_and_frames_with_nothing_known_are_unknown(shapes, plain):
    frames = [
        members("3", 1, 0.3)[0],
        np.random.default_rng(0).uniform(0, 255, (32, 32)),
        np.full((32, 32), np.nan),
    ]
    matches = rpca_cli.categorise(shapes, frames, plain=plain, max_uncertainty=0.8)
    assert [match.category for match in matches] == ["3", "unknown", "unknown"]


@pytest.mark.parametrize("method", PUBLISHED)
def test_every_method_categorises_spoilt_feature_vectors(method):
    sets = {str(seed): planted(20, 24, seed=seed)[0] for seed in range(3)}
    models = {name: learn(vectors, method) for name, vectors in sets.items()}
    frames = np.stack([vectors[7] for vectors in sets.values()])
    frames[:, :5], frames[:, 9] = 40, np.nan
    assert [match.category for match in rpca_cli.categorise(models, frames)] == list(sets)


def test_one_rank_and_one_shape_for_all():
    sources = {
        "many": ArraySource(members("0")),
        "few": ArraySource(morphs(1, np.linspace(0, 1, 5), side=16)),
    }
    models = learn_categories(sources, LearnSettings(), {"few": np.array([1, 2, 0, 1, 1])})
    assert {(model.method, model.rank, model.shape) for model in models.values()} == {("twpca", 3, (32, 32))}


def test_a_category_that_is_too_small_is_named():
    with pytest.raises(rpca_cli.InputError, match=r"category lone: .*at least 2"):
        learn_categories(
            {"many": ArraySource(members("0")), "lone": ArraySource(members("1", 1))}, LearnSettings()
        )
