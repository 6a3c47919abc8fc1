"""The classifier and its examples, on unit vectors scattered about a few directions."""

import numpy as np
import pytest

from rpca_cli.models.categories.backend import CategoryBackend
from rpca_cli.models.categories.classifier import LEAST_CONFIDENCE, KindClassifier, Look, chances
from rpca_cli.models.categories.subspaces import outlying_examples
from rpca_cli.models.networks.weights import Weights


def scattered(kind, count, seed=0):
    vectors = np.eye(80)[kind] + np.random.default_rng([kind, seed]).normal(0, 0.07, (count, 80))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def outlying(*examples):
    found = outlying_examples(examples, [np.ones(len(own)) for own in examples])
    return [np.flatnonzero(own).tolist() for own in found]


def answer(classifier, look):
    likely = chances(classifier.log_odds(look))
    return classifier.names[likely.argmax()] if likely.max() >= LEAST_CONFIDENCE else ""


def examples_of(name, kind, count, part="crop"):
    return [(name, Look(**{part: one})) for one in scattered(kind, count)]


def test_one_example_names_its_like_and_nothing_else():
    classifier = KindClassifier.learn(["fox"], examples_of("fox", 0, 1))
    assert [answer(classifier, Look(scattered(kind, 1, seed=1)[0])) for kind in (0, 1)] == ["fox", ""]


def test_a_rare_kind_is_not_outvoted_and_kinds_that_look_alike_are_unsure():
    looks = examples_of("fox", 0, 200) + examples_of("lynx", 1, 1) + examples_of("cat", 2, 9)
    looks += [("wildcat", Look(one)) for one in scattered(2, 9, seed=2)]
    learnt = KindClassifier.learn(["fox", "lynx", "cat", "wildcat"], looks)
    classifier = KindClassifier.from_bytes(learnt.to_bytes())
    assert {answer(classifier, Look(one)) for one in scattered(1, 9, seed=1)} == {"lynx"}
    assert np.mean([chances(classifier.log_odds(Look(one))).max() for one in scattered(2, 9, seed=1)]) < 0.7


def test_tokens_stand_in_where_some_kinds_have_no_crops():
    looks = examples_of("fox", 0, 2) + examples_of("fox", 0, 2, "token") + examples_of("hare", 1, 2, "token")
    classifier, (fox, hare) = KindClassifier.learn(["fox", "hare"], looks), np.eye(80)[:2]
    assert [answer(classifier, look) for look in (Look(hare, hare), Look(fox), Look())] == ["hare", "fox", ""]


def test_a_model_gives_back_its_examples_without_those_of_no_weight():
    examples = scattered(0, 4)
    category = CategoryBackend.of(examples, np.array([1, 2, 0, 1.0]), None, (1, 1), Weights(""))
    assert category.examples() == pytest.approx(examples[[0, 1, 3]], abs=1e-4)


def test_wrongly_sorted_examples_and_strangers_are_rejected_and_no_others():
    twins = scattered(1, 1, seed=1).repeat(2, axis=0)
    first, second = np.vstack([scattered(0, 12), twins]), np.vstack([scattered(2, 1), scattered(1, 8)])
    assert outlying(first, second) == [[12, 13], [0]]
    assert outlying(scattered(0, 12), scattered(1, 4), scattered(2, 1)) == [[], [], []]


def test_a_category_of_two_looks_keeps_both():
    assert outlying(np.vstack([scattered(0, 12), scattered(1, 4)]), scattered(2, 8)) == [[], []]
