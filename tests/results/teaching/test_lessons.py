"""Lessons from labels, on descriptors of made-up looks."""

import numpy as np
import pytest

from rpca_cli.models.scene.features.descriptor import Places
from rpca_cli.results.teaching import Example, Lesson, Opinion, teach

NAMES = "grass", "rock", "sky", "flag", "drop", "toy", "deer", "fox", "bird", "person", "parcel", "bear"
LOOKS = dict(zip(NAMES, np.linalg.qr(np.random.default_rng(0).normal(size=(384, 12)))[0].T, strict=True))
RECOGNISED = {"deer": 6, "fox": 5, "person": 7, "bear": 6, "toy": 4, "bird": -2}
SPOT = 0.4, 0.5, 0.15, 0.2


@pytest.fixture
def frame():
    """Makes a descriptor and a score, with objects that were found, and things that were `missed`."""
    rng = np.random.default_rng(1)

    def make(*found, missed=(), box=None, unlike=0.3):
        names = [*found, *missed, *rng.choice(NAMES[:3], 8)]
        tokens = np.array([LOOKS[name] + rng.normal(0, unlike / 384**0.5, 384) for name in names])
        boxes = np.array([box or (*rng.uniform(0, 0.8, 2), *SPOT[2:]) for _ in names])
        is_object = np.arange(len(names)) < len(found)
        margins = np.where(is_object, 3, -4) + rng.normal(0, 0.5, len(names))
        recognised = [RECOGNISED.get(name, -4) + rng.normal(0, 0.5) for name in names]
        places = Places(tokens, boxes, margins, np.array(recognised), is_object)
        return places.to_bytes(), 1 / (1 + np.exp(-margins.max()))

    return make


def labelled(frames, label):
    return [Example(*one, label, object()) for one in frames]


def opinions(lesson, frames):
    return Lesson.from_bytes(lesson.to_bytes()).opinions(*zip(*frames, strict=True))


def verdicts(lesson, frames):
    return {opinion.occupied for opinion in opinions(lesson, frames)}


def many(count, make, *found, **settings):
    return [make(*found, **settings) for _ in range(count)]


@pytest.mark.parametrize(("thing", "labels"), [("flag", 1), ("toy", 3)])
def test_a_nuisance_is_silenced_and_whatever_else_comes_to_its_spot_is_found(frame, thing, labels):
    lesson = teach(labelled(many(labels, frame, thing, box=SPOT), "empty"))
    silenced = opinions(lesson, many(5, frame, thing, box=SPOT))
    assert all(one.occupied is False and one.score < 0.5 for one in silenced) and "silences" in lesson.account
    others = [
        frame(*found, box=SPOT) for found in (["person"], ["parcel"], [thing, "person"], [thing] * 8, [])
    ]
    assert verdicts(lesson, [*others, frame(thing, box=(0.35, 0.3, 0.25, 0.6))]) == {None}


def test_a_thing_is_not_silenced_where_another_label_calls_it_a_visitor(frame):
    alarms, same = many(3, frame, "toy", box=SPOT), many(5, frame, "toy", box=SPOT)
    assert verdicts(teach(labelled(alarms, "empty") + labelled(same[:1], "occupied")), same) == {None}
    beside = labelled([frame("toy", "fox", box=SPOT)], "occupied")
    assert verdicts(teach(labelled(alarms, "empty") + beside), same) == {False}


def test_small_birds_are_found_and_drops_ignored_but_not_what_no_label_showed(frame):
    def cards(count):
        birds = many(count, frame, missed=["bird"], unlike=0.6) + many(
            count, frame, "drop", missed=["bird"], unlike=0.6
        )
        return birds, many(count, frame, "drop", unlike=0.6), many(count, frame, unlike=0.6)

    birds, drops, calm = cards(5)
    lesson = teach(labelled(birds, "occupied") + labelled(drops + calm, "empty"))
    birds, drops, calm = cards(20)
    assert (verdicts(lesson, birds[:20]), verdicts(lesson, birds[20:])) == ({True}, {None})
    assert (verdicts(lesson, drops), verdicts(lesson, calm)) == ({False}, {None})
    assert verdicts(lesson, [frame("parcel"), frame("bear"), frame("drop", "bear")]) == {None}
    assert (
        min(one.score for one in opinions(lesson, birds))
        >= 0.5
        > max(one.score for one in opinions(lesson, drops))
    )


@pytest.mark.parametrize("count", [1, 4])
def test_occupied_labels_alone_find_more_and_drop_nothing(frame, count):
    calm, birds = many(60, frame), many(3, frame, missed=["bird"])
    lesson = teach(
        labelled(many(count, frame, missed=["bird"]), "occupied"), [one[0] for one in calm + birds]
    )
    assert verdicts(lesson, birds) == {True}
    assert verdicts(lesson, calm + many(5, frame, "deer") + many(5, frame, "parcel")) == {None}


@pytest.mark.parametrize("right", [0, 10])
def test_wrong_labels_drop_no_animal(frame, right):
    slips = labelled([*many(2, frame, "deer", box=SPOT), *many(3, frame, "fox")], "empty")
    rest = labelled(many(right, frame, "person"), "occupied") + labelled(many(right, frame), "empty")
    animals = many(5, frame, "deer", box=SPOT) + many(20, frame, "fox") + many(5, frame, "person")
    assert verdicts(teach(slips + rest), animals) == {None}


def test_slips_on_one_event_do_not_silence_the_animal_that_rests_there(frame):
    slips = [Example(*one, "empty", "burst") for one in many(6, frame, "deer", box=SPOT)]
    assert verdicts(teach(slips), many(5, frame, "deer", box=SPOT)) == {None}


def test_slips_on_an_animal_that_walks_by_do_not_silence_the_next_one_on_its_path(frame):
    walking = [frame("deer", box=(0.33 + 0.035 * step, *SPOT[1:])) for step in range(5)]
    assert verdicts(teach(labelled(walking, "empty")), many(5, frame, "deer", box=SPOT)) == {None}


def test_labels_on_mistakes_alone_do_not_turn_the_model_round(frame):
    missed, alarms = many(6, frame, missed=["bird"]), many(6, frame, "flag", unlike=0.8)
    lesson = teach(labelled(missed, "occupied") + labelled(alarms, "empty"))
    assert verdicts(lesson, many(30, frame) + many(10, frame, "parcel") + many(10, frame, "bird")) == {None}


def test_a_better_judge_also_finds_what_no_label_showed_to_be_missed(frame):
    birds, drops = many(8, frame, "drop", missed=["bird"]), many(8, frame, "drop", unlike=0.6)
    lesson = teach(labelled(birds, "occupied") + labelled(drops, "empty"))
    assert (verdicts(lesson, many(10, frame, missed=["bird"])), verdicts(lesson, many(10, frame))) == (
        {True},
        {None},
    )


def test_labels_that_follow_nothing_visible_change_no_verdict(frame):
    frames = many(30, frame) + many(30, frame, "flag", unlike=0.7)
    lesson = teach(labelled(frames[::2], "occupied") + labelled(frames[1::2], "empty"))
    assert False not in verdicts(lesson, many(40, frame, "flag", unlike=0.7))


def test_the_order_of_the_labels_does_not_matter(frame):
    examples = labelled(many(4, frame, missed=["bird"]), "occupied") + labelled(
        many(4, frame, "drop"), "empty"
    )
    assert teach(examples).to_bytes() == teach(examples[::-1]).to_bytes()


def test_frames_without_a_descriptor_neither_teach_nor_get_an_opinion(frame):
    assert "without features" in teach(labelled([(b"", 0.9)], "empty")).account
    assert opinions(teach([]), [(b"", 0.7), frame("deer")])[0] == Opinion(0.7)
    lesson = teach(labelled([(b"", 0.9), frame("flag", box=SPOT)], "empty"))
    assert [one.occupied for one in opinions(lesson, [(b"", 0.9), frame("flag", box=SPOT)])] == [None, False]
