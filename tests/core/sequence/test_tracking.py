"""Tracks, their classes and their crossings, from made-up boxes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks import crowds
from rpca_cli.core.records import Blob
from rpca_cli.core.sequence.boxes import around, shared_area
from rpca_cli.core.sequence.crossings import CountingLine
from rpca_cli.results.catalogue import Catalogue, Label, labels
from rpca_cli.results.catalogue.derive import derive, renumber
from rpca_cli.results.catalogue.tracks import tracks_of


def box(x, y=100, width=30, height=60, name="person"):
    return Blob(round(x), y, width, height, width * height, 0.9, name)


def as_one(*blobs):
    """Boxes that touch are found as one."""
    boxes = [(one.x, one.y, one.width, one.height) for one in blobs]
    return [box(*around(boxes))] if shared_area(*boxes) else list(blobs)


def followed(frames, rate=10):
    catalogue = crowds.results_of(Path(), frames, rate).catalogue
    return catalogue, list(tracks_of(catalogue))


def ends(tracks):
    return [(round(one.path[0, 0], -2), round(one.path[-1, 0], -2)) for one in tracks]


def test_two_who_cross_go_on_their_own_ways():
    _, tracks = followed([as_one(box(100 + 4 * at), box(500 - 4 * at)) for at in range(100)])
    assert ends(tracks) == [(100, 500), (500, 100)]


def test_a_track_survives_a_post_a_stop_and_being_found_in_pieces():
    places = [*range(100, 300, 5), *[300] * 80, *range(300, 500, 5)]
    frames = [[box(x)] for x in places]
    frames[15:23] = frames[60:68] = [[]] * 8
    for at in (30, 31, 32, 130):
        frames[at] = [box(places[at], height=28), box(places[at], 132, height=28)]
    catalogue, tracks = followed(frames)
    assert ends(tracks) == [(100, 500)]
    assert {number for frame in catalogue.frames() for number in frame.tracks} == {1}


def test_a_flicker_is_no_track_and_no_individual():
    frames = [[box(100 + 5 * at)] for at in range(40)]
    frames[9] = [*frames[9], box(500, 300, 12, 12, "vehicle")]
    catalogue, _ = followed(frames)
    assert [event.individuals for event in catalogue.events()] == [1]
    assert list(catalogue.frames())[9].tracks == (1, None)


@pytest.mark.parametrize(("rate", "count"), [(10, 30), (1, 3)], ids=["video", "burst"])
def test_one_odd_frame_does_not_change_the_class_and_the_detectors_word_is_kept(rate, count):
    frames = [[box(100 + 10 * at, name="person" if at == 1 else "animal")] for at in range(count)]
    catalogue, (track,) = followed(frames, rate)
    odd = list(catalogue.frames())[1]
    assert track.object_class == next(catalogue.events()).object_class == odd.object_class == "animal"
    assert (odd.blobs[0].object_class, odd.model_blobs[0].object_class) == ("animal", "person")


def test_a_few_classed_frames_give_the_whole_track_its_class_and_a_label_overrules_them():
    frames = [[box(100 + 5 * at, name=""), box(500 - at, 250, name="")] for at in range(40)]
    frames[20] = [
        replace(one, object_class=name) for one, name in zip(frames[20], ("vehicle", "person"), strict=True)
    ]
    frames[39].pop()
    catalogue, _ = followed(frames)
    rows = list(catalogue.frames())
    assert [one.object_class for one in rows[0].blobs] == ["vehicle", "person"]
    labels.store(catalogue, {rows[39].key: Label("occupied", "animal")}, "test")
    assert [one.object_class for one in tracks_of(catalogue)] == ["animal", "person"]


def test_frames_that_are_far_apart_have_no_tracks_and_count_as_the_fullest():
    catalogue, tracks = followed([[box(100)], [box(100), box(300), box(500)], [box(200)]], rate=1 / 30)
    assert not tracks
    assert [event.individuals for event in catalogue.events()] == [3]


def test_tracks_do_not_depend_on_the_runs_in_which_frames_came():
    frames, _ = crowds.walks(crowds.Crowd(rate=5, arrivals=0.15), 60, seed=0)
    whole, tracks = followed(frames, 5)
    catalogue = Catalogue.empty(Path())
    for start in range(0, len(frames), 47):
        with catalogue.writing():
            crowds.enter_video(catalogue, frames[: start + 47], 5, start)
            derive(catalogue)
            renumber(catalogue)
    assert [one._replace(event_id=0) for one in tracks_of(catalogue)] == [
        one._replace(event_id=0) for one in tracks
    ]
    assert [one.tracks for one in catalogue.frames()] == [one.tracks for one in whole.frames()]
    assert [one.number for one in tracks] == list(range(1, max(len(tracks), 9) + 1))


@pytest.mark.parametrize(
    ("places", "crossed"),
    [
        ([0, 90, 110, 200], ["right"]),
        ([200, 104, 97, 103, 96, 102, 0], ["left"]),
        ([0, 104, 0], []),
        ([98, 103, 97, 102], []),
        ([0, 200, 0, 200], ["right", "left"]),
        ([98, 200], ["right"]),
    ],
    ids=["passes", "lingers", "turns on it", "parks on it", "paces", "appears on it"],
)
@pytest.mark.parametrize("line", [CountingLine(100, 0, 100, 80), CountingLine(100, 80, 100, 0)], ids=str)
def test_crossings(places, crossed, line):
    path = np.array([(x, 50, 30, 60) for x in places], float)
    assert [way for way, _ in line.crossings(path)] == crossed
    level = CountingLine(line.y1, line.x1, line.y2, line.x2)
    turned = {"right": "down", "left": "up"}
    assert [way for way, _ in level.crossings(path[:, [1, 0, 3, 2]])] == [turned[way] for way in crossed]


def test_a_line_ends_and_may_lie_on_the_ground():
    path = np.array([(0, 50, 30, 60), (200, 50, 30, 60)], float)
    assert [len(list(CountingLine(100, top, 100, 200).crossings(path))) for top in (70, 90)] == [1, 0]


def in_view(x, y):
    """A car at the frame's left edge, which cuts its box."""
    return [box(max(x, 0), y, min(round(x) + 90, 90), 50)] if x > -88 else []


@pytest.mark.parametrize("rate", [5, 25])
@pytest.mark.parametrize(("lane", "delay"), [(145, 0), (145, 0.2), (145, 0.4), (100, 0.2), (100, 0.4)])
def test_what_enters_where_another_leaves_is_a_new_track(rate, lane, delay):
    frames = []
    for at in range(4 * rate):
        gone = 225 * (at / rate - 2)
        cars = in_view(-gone, 100) + in_view(gone - 225 * delay - 90, lane)
        frames.append([box(*around((one.x, one.y, one.width, one.height) for one in cars))] if cars else [])
    _, tracks = followed(frames, rate)
    assert [[way for way, _ in CountingLine(200, 0, 200, 300).crossings(one.path)] for one in tracks] == [
        ["left"],
        ["right"],
    ]


@pytest.mark.parametrize(("farthest", "pause"), [(-20, 0), (-60, 20)])
def test_one_that_turns_back_at_the_edge_keeps_its_track(farthest, pause):
    way_out = list(range(300, farthest - 1, -10))
    _, tracks = followed([in_view(x, 100) for x in [*way_out, *[farthest] * pause, *way_out[::-1]]])
    assert len(tracks) == 1


def test_a_glimpse_is_a_track_only_if_it_gets_somewhere():
    frames = [[box(100 + 2 * at)] for at in range(60)]
    for at in range(8):
        frames[10 + at].append(box(500 + at, 300))
        frames[40 + at].append(box(400 + 25 * at, 300))
    assert ends(followed(frames)[1]) == [(100, 200), (400, 600)]
