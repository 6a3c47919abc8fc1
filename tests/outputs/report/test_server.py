"""What the server of `review` answers, without a browser."""

import socket
from contextlib import ExitStack, closing

import pytest

from benchmarks.review_effort import play
from rpca_cli.core.records import Verdict
from rpca_cli.outputs.review.app import create_app
from rpca_cli.outputs.review.learner import BackgroundTeaching, waits_after
from rpca_cli.outputs.review.queue import queue
from rpca_cli.outputs.review.session import Review
from rpca_cli.results.catalogue import Label, Results, labels
from rpca_cli.results.store.locks import holding_folder
from rpca_cli.results.verify import sample
from tests.judged import change_rows, frames_of
from tests.running import copy_frames, refusal, rows, rpca

SELF = {"Origin": "http://localhost"}
NONE = {"label": "", "objectClass": "", "nobody": False, "kinds": []}


@pytest.fixture
def client_of():
    with ExitStack() as opened:

        def client(folder):
            results = opened.enter_context(Results.open(folder, live=True))
            learner = opened.enter_context(closing(BackgroundTeaching(lambda: ("", False))))
            return create_app(Review(results, learner), "T").test_client()

        yield client


def label(client, frame, headers=SELF, **given):
    change = {"id": frame.id, "content": frame.key, "from": NONE, "to": NONE | given}
    return client.post("/T/labels", json={"changes": [change]}, headers=headers)


def test_the_door_needs_the_token_the_host_and_the_origin(card, client_of):
    client, frame = client_of(card), frames_of(card)[0]
    assert client.get("/?token=T").location == "/T/" and client.get("/T/").status_code == 200
    for path in ("/", "/?token=", "/?token=é", "/t/", "/queue?token=T", f"/frames/{frame.id}/original"):
        assert client.get(path).status_code == 403
    for headers in ({"Host": "example.invalid"}, {"Host": "127.0.0.1.example.invalid"}, {"Origin": "null"}):
        assert client.get("/T/", headers=headers).status_code == 403
    for headers in ({}, {"Origin": "http://example.invalid"}, {"Origin": "http://localhost:1"}):
        assert label(client, frame, headers, label="empty").status_code == 403
    assert not frames_of(card)[0].label


def test_it_serves_only_what_the_catalogue_names(folder, client_of, tmp_path):
    client, (first, second, *_) = client_of(folder), frames_of(folder)
    with client.get(f"/T/frames/{first.id}/original") as response:
        assert response.data == (tmp_path / "cam" / first.frame).read_bytes()
    (tmp_path / "cam" / second.frame).write_text("another file")
    paths = [
        "frames.csv",
        "catalogue.sqlite",
        "scripts/../page.py",
        "scripts/..%2Fpage.py",
        "frames/999/original",
    ]
    for path in [*paths, f"frames/{second.id}/original", f"frames/{10**30}/original"]:
        assert client.get(f"/T/{path}").status_code == 404
    assert client.get(f"/T/frames/{second.id}/small.jpg").status_code == 204


def test_a_bad_label_is_refused_and_stores_nothing(card, client_of):
    client, frame = client_of(card), frames_of(card)[0]
    for given in (
        {"label": "maybe"},
        {"kinds": [["x" * 101, 1]]},
        {"kinds": [["fox; hare", 1]]},
        {"kinds": [[7, 1]]},
        {"kinds": [["fox", 1.5]]},
        {"objectClass": "cat"},
    ):
        assert label(client, frame, **{"label": "occupied"} | given).status_code == 400
    assert client.post("/T/labels", json=[], headers=SELF).status_code == 400
    assert not frames_of(card)[0].label


def test_labels_are_saved_while_update_runs_and_update_runs_while_it_serves(captures, client_of, tmp_path):
    update = (
        "update",
        copy_frames(captures, tmp_path / "cam", 20),
        "-m",
        tmp_path / "m.npz",
        "-o",
        tmp_path / "out",
    )
    rpca(*update, "--method", "oja", "--rank", 2)
    client = client_of(tmp_path / "out")
    with holding_folder(tmp_path / "out"):
        assert label(client, frames_of(tmp_path / "out")[0], label="unsure").json["refused"] == []
    copy_frames(captures, tmp_path / "cam", 2, start=20)
    rpca(*update)
    assert client.get("/T/state").json["frames"] == 22
    assert rows(tmp_path / "out/frames.csv")[0]["label"] == "unsure"


def test_a_port_in_use_and_a_folder_without_results_are_refused(card, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("review", card, "--no-browser", "--port", taken.getsockname()[1], code=2)
    assert "run.json" in refusal("review", tmp_path, "--no-browser", code=3)


def test_the_queue_puts_the_doubtful_first_and_then_the_neighbours_of_a_miss(card):
    empty = {"verdict": Verdict.EMPTY, "blobs": ()}
    change_rows(
        card, {30: empty | {"score": 0.49}, 31: empty | {"score": 0.01}, 50: {"verdict": Verdict.UNSURE}}
    )
    frames = frames_of(card)
    with Results.open(card, live=True) as results:
        assert [item.frame.id for item in queue(results.catalogue, 1)] == [frames[30].id]
        assert frames[31].id not in [item.frame.id for item in queue(results.catalogue, 24)]
        labels.store(results.catalogue, {frames[30].key: Label("occupied")}, "test")
        (item,) = queue(results.catalogue, 1)
    assert (item.frame.id, item.why) == (frames[31].id, "Next to one that was missed")


def test_the_benchmarks_user_finds_a_faint_miss_sooner_in_the_queue(card):
    empty = {"verdict": Verdict.EMPTY, "blobs": ()}
    change_rows(card, {30: empty | {"score": 0.49}, 31: empty | {"score": 0.01}})
    truth = {
        frame.frame: "empty" if row % 3 == 2 else "occupied" for row, frame in enumerate(frames_of(card))
    }
    assert play(card, truth) == [84, 56, 2, 84, 30, 2]


def test_labels_given_out_of_turn_do_not_bias_the_sample_and_new_empty_frames_count_in_full(card):
    frames = {frame.id: frame for frame in frames_of(card)}
    files = {frame.file_id for frame in frames.values()}

    def answer(ids, word):
        labels.store(results.catalogue, {frames[id].key: Label(word) for id in ids}, "test")
        return sample.standing(results.catalogue, files)

    with Results.open(card, live=True) as results:
        sample.draw(results.catalogue, files)
        order = sample.standing(results.catalogue, files).waiting
        assert (
            sorted(order) == [id for id, frame in frames.items() if frame.verdict == Verdict.EMPTY] != order
        )
        assert answer(order[20:], "empty")[:3] == (20, 20, 0)
        before = answer(order[:10], "empty")
        assert before[:4] == (10, 7, 10, 0)
        assert answer(order[15:16], "unsure").bound == 6
        sample.draw(results.catalogue, files)
        more, target = (found := sample.standing(results.catalogue, files)).goals[0]
        assert answer(found.waiting[: more - 1], "empty").bound > target
        assert (found := answer(found.waiting[:more], "empty")).bound <= target
        change_rows(card, {0: {"verdict": Verdict.EMPTY, "blobs": ()}})
        later = sample.standing(results.catalogue, files)
        assert (later.bound, later.uncovered, later.waiting[0]) == (found.bound + 1, 1, min(frames))


def test_rounds_of_learning_come_less_often_only_where_they_are_long():
    assert waits_after(2) == waits_after(0) == (1, 10)
    assert waits_after(20) == (10, 100)
