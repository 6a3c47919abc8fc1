"""Categories by deep, on small random weights, and the kinds of a result folder's events."""

import os
import shutil

import numpy as np
import pytest

import rpca_cli
from rpca_cli.models.categories import descriptor
from rpca_cli.models.networks import weights
from rpca_cli.results.catalogue import Results
from rpca_cli.results.sync import labelling
from rpca_cli.workflows.review import reviewing
from sample_data.generate import save_image
from tests.running import refusal, rows, rpca, snapshot, summary

COLOURS = {"=fox": (250, 20, 20), "jay": (20, 20, 250)}
DETECT = ("--method", "rpca", "--rank", 1)


def shot(seed, kind=None, size=(48, 64)):
    rng = np.random.default_rng(seed)
    frame = rng.normal(120, 1, (*size, 3))
    if kind:
        y, x = rng.integers(0, np.subtract(size, 20))
        frame[y : y + 20, x : x + 20] = COLOURS[kind]
    return frame.astype(np.uint8)


@pytest.fixture(scope="module", autouse=True)
def few_patches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(descriptor, "_WHOLE_PATCHES", 30)
        patch.setattr(descriptor, "_CLOSE_UP_SIDE", 42)
        yield


@pytest.fixture(scope="module")
def known(tmp_path_factory, random_weights):
    root = tmp_path_factory.mktemp("known")
    for kind in COLOURS:
        for seed, size in enumerate([(48, 64)] * 4 + [(60, 40)]):
            save_image(root / f"sorted/{kind}/{seed}.png", shot(seed, kind, size))
    options = "--per-category", "--method", "deep", "--param", f"weights={random_weights}"
    said = summary("learn", root / "sorted", *options, "-o", root / "models")
    assert (said["method"], said["rank"]) == ("deep", 5)
    return root


def card(folder, visitors=("=fox", "jay")):
    """A frame a minute, with two visits of two frames each."""
    kinds = {3: visitors[0], 4: visitors[0], 11: visitors[1], 12: visitors[1]}
    for minute in range(16):
        save_image(folder / f"2025-06-14_07-{minute:02d}-00.png", shot(50 + minute, kinds.get(minute)))
    return folder


@pytest.fixture
def out(tmp_path):
    rpca("detect-outliers", card(tmp_path / "card"), *DETECT, "-o", tmp_path / "out")
    return tmp_path / "out"


def kinds_in(folder):
    return {event.number: event.kind for event in Results.open(folder).events() if event.kind}


def test_frames_of_any_shape_get_their_kind_as_in_python(known, random_weights, tmp_path):
    frames = [shot(7, "jay"), shot(8, "=fox"), shot(9, "jay", (90, 30))]
    for number, frame in enumerate(frames):
        save_image(tmp_path / f"new/{number}.png", frame)
    rpca("categorise", tmp_path / "new", "-m", known / "models", "-o", tmp_path / "kinds.csv")
    table = rows(tmp_path / "kinds.csv")
    assert [row["category"] for row in table] == ["jay", "./=fox", "jay"]
    saved = {kind: rpca_cli.load_model(known / f"models/{kind}.npz") for kind in COLOURS}
    assert rpca_cli.categorise(saved, frames[:1])[0].distance == pytest.approx(
        float(table[0]["distance"]), 1e-4
    )

    examples = {kind: [shot(seed, kind) for seed in range(3)] for kind in COLOURS}
    learnt = rpca_cli.learn_categories(examples, method="deep", params={"weights": random_weights})
    matches = rpca_cli.categorise(learnt, [*frames[:2], np.full((48, 64, 3), np.nan)])
    assert [match.category for match in matches] == ["jay", "=fox", "unknown"]


def test_what_fits_no_category_is_unknown(known):
    saved = {kind: rpca_cli.load_model(known / f"models/{kind}.npz") for kind in COLOURS}
    noise = np.random.default_rng(0).integers(0, 2, (1, 42, 42, 3)).astype(np.uint8) * np.uint8([0, 255, 0])
    (match,) = rpca_cli.categorise(saved, noise)
    assert match.category == "unknown" and match.runner_up in COLOURS


def test_a_wrongly_sorted_example_is_named_and_left_out(random_weights, tmp_path):
    close_ups = {kind: [shot(seed, kind, (21, 21)) for seed in range(5)] for kind in COLOURS}
    for kind, frames in close_ups.items():
        for number, frame in enumerate(frames):
            save_image(tmp_path / f"sorted/{kind}/{number}.png", frame)
    save_image(tmp_path / "sorted/jay/stray.png", shot(9, "=fox", (21, 21)))
    options = "--per-category", "--method", "deep", "--param", f"weights={random_weights}"
    said = rpca("learn", tmp_path / "sorted", *options, "-o", tmp_path / "models").err
    assert "category jay" in said and "wrongly sorted: stray.png\n" in said
    clean = rpca_cli.learn_categories(close_ups, method="deep", params={"weights": random_weights})["jay"]
    spoilt = rpca_cli.load_model(tmp_path / "models/jay.npz")
    assert spoilt.eigenvalues == pytest.approx(clean.eigenvalues, abs=1e-5)


@pytest.mark.parametrize("keep_masks", [True, False])
def test_a_result_folder_gets_a_kind_for_each_event(known, out, keep_masks):
    if not keep_masks:
        shutil.rmtree(out / "masks")
    assert kinds_in(out) == {}
    assert summary("categorise", out, "-m", known / "models", "-o", out)["events"] == 2
    assert kinds_in(out) == {1: "=fox", 2: "jay"}
    assert [row["frame"] for row in rows(out / "kinds.csv")] == [
        row["best_frame"] for row in rows(out / "events.csv")
    ]


def test_only_the_table_that_is_named_is_written(known, out, tmp_path):
    before = snapshot(out)
    assert "kinds.csv" in rpca("categorise", out, "-m", known / "models", "-o", tmp_path / "own.csv").out
    assert "would be overwritten" in refusal(
        "categorise", out, "-m", known / "models", "-o", out / "events.csv", code=2
    )
    assert snapshot(out) == before


def test_kinds_do_not_outlive_their_events(known, out, tmp_path):
    rpca("categorise", out, "-m", known / "models", "-o", out / "kinds.csv")
    for minute in (3, 4):
        (tmp_path / f"card/2025-06-14_07-{minute:02d}-00.png").unlink()
    rpca("detect-outliers", tmp_path / "card", *DETECT, "-o", out, "--replace")
    assert kinds_in(out) == {1: "jay"}


def test_a_reused_card_is_not_taken_for_the_frames_that_were_judged(known, out, tmp_path):
    card(tmp_path / "card", ("jay", "jay"))
    assert "gone or have changed" in rpca("categorise", out, "-m", known / "models", "-o", out).err
    assert kinds_in(out) == {2: "jay"}
    shutil.rmtree(tmp_path / "card")
    assert "put its frames back" in rpca("categorise", out, "-m", known / "models", "-o", out, code=3).err
    assert kinds_in(out) == {2: "jay"}


def test_each_camera_of_a_survey_reads_its_own_kinds(known, tmp_path):
    card(tmp_path / "cameras/north"), card(tmp_path / "cameras/south", ("jay", "=fox"))
    rpca("detect-outliers", tmp_path / "cameras", "--per-camera", *DETECT, "-o", tmp_path / "out")
    rpca("categorise", tmp_path / "out", "-m", known / "models", "-o", tmp_path / "out/kinds.csv")
    assert [row["event"] for row in rows(tmp_path / "out/kinds.csv")] == [
        "north/1",
        "north/2",
        "south/1",
        "south/2",
    ]
    assert kinds_in(tmp_path / "out/north") == {1: "=fox", 2: "jay"}
    assert kinds_in(tmp_path / "out/south") == {1: "jay", 2: "=fox"}


def test_moved_weights_are_named_with_the_parameter(known, out, random_weights, tmp_path, monkeypatch):
    folder = shutil.copytree(random_weights, tmp_path / "weights")
    options = "--per-category", "--method", "deep", "--param", f"weights={folder}"
    rpca("learn", known / "sorted", *options, "-o", tmp_path / "models")
    shutil.rmtree(folder)
    monkeypatch.setattr(weights, "_networks", {})
    monkeypatch.delenv("RPCA_WEIGHTS", raising=False)
    command = "categorise", out, "-m", tmp_path / "models", "-o", out
    assert "holds no readable" in refusal(*command, code=3)
    rpca(*command, "--param", f"weights={random_weights}")


def test_what_does_not_fit_is_refused_in_one_line(known, out, tmp_path):
    learn = "learn", known / "sorted", "--per-category", "--method", "deep", "-o", tmp_path / "models"
    assert "--eigenimages" in refusal(*learn, "--eigenimages", tmp_path / "e", code=2)
    assert "--scale" in refusal(*learn, "--scale", 0.5, code=2)
    assert "--roi" in refusal(
        "categorise", out, "-m", known / "models", "-o", out, "--roi", "0,0,9,9", code=2
    )
    for command in ("detect-outliers", "reconstruct", "update"):
        given = tmp_path / "card", "-m", known / "models/jay.npz", "-o", tmp_path / command
        assert "rpca categorise" in refusal(command, *given, code=3)
    assert summary("info", known / "models/jay.npz")["updatable"] is False


def edit(path, change):
    """As a spreadsheet of another country saves it."""
    table = [row | change(row) | {"start": f"14.06.2025 {row['start'][12:16]}"} for row in rows(path)]
    lines = [table[0], *(row.values() for row in table)]
    path.write_text(
        "Kinds\n" + "".join(";".join(line).replace(";0.", ";0,") + "\n" for line in lines), "utf-16"
    )


def sources_in(folder):
    return [(event.kind, event.kind_source) for event in Results.open(folder).events()]


def test_a_correction_becomes_a_label_and_outlasts_categorise(known, out, tmp_path):
    command = "categorise", out, "-m", known / "models", "-o", out
    rpca(*command)
    edit(
        out / "kinds.csv",
        lambda row: {"note": row["event"]} | ({"category": "crow"} if row["event"] == "2" else {}),
    )
    assert sources_in(out) == [("=fox", "categorise"), ("crow", "label")]
    for minute in (3, 4):
        (tmp_path / f"card/2025-06-14_07-{minute:02d}-00.png").unlink()
    for _ in range(2):
        rpca(*command)
        table = rows(out / "kinds.csv")
        assert [(row["category"], row["guess"], row["note"]) for row in table] == [
            ("./=fox", "./=fox", "1"),
            ("crow", "jay", "2"),
        ]
    assert [row["kind"] for row in rows(out / "events.csv")] == ["./=fox", "crow"]

    (tmp_path / "labels.csv").write_text(f"frame,kind\n{table[1]['frame']},raven\n")
    rpca("label", out, tmp_path / "labels.csv")
    edit(out / "kinds.csv", lambda row: {"category": "Empty"} if row["event"] == "1" else {})
    rpca("label", out, out / "kinds.csv")
    assert [row["kind"] for row in rows(out / "events.csv")] == ["raven"]


@pytest.mark.parametrize("is_survey", [False, True])
def test_a_bad_row_stops_only_the_commands_that_give_kinds(known, tmp_path, is_survey):
    frames, out = card(tmp_path / "cameras/north"), tmp_path / "out"
    given = (frames.parent, "--per-camera") if is_survey else (frames,)
    detect, categorise = (
        ("detect-outliers", *given, "--method", "pixels"),
        ("categorise", out, "-m", known / "models"),
    )
    camera = out / "north" if is_survey else out
    rpca(*detect, "-o", out), rpca(*categorise, "-o", out)
    edit(
        out / "kinds.csv",
        lambda row: (
            {"category": "crow"} | {"uncertainty": "7"} if row["guess"] == "jay" else {"category": "stoat"}
        ),
    )
    typed = (out / "kinds.csv").read_bytes()
    for minute, command in enumerate(
        [
            (*detect, "-o", out),
            ("update", frames, "-m", camera / "model.npz", "-o", camera),
            ("report", out, "-o", tmp_path / "report.html"),
            ("export", out, "--to", "labels", "-o", tmp_path / "labels.csv"),
        ],
        16,
    ):
        save_image(frames / f"2025-06-14_07-{minute}-00.png", shot(minute))
        os.utime(frames / f"2025-06-14_07-{minute}-00.png", (1e9, 1e9))
        assert rpca(*command).err.count("kinds.csv, line 4: the uncertainty '7'") == 1
    said = []
    with reviewing(out, 0, said.append):
        labelling.teach_and_publish(out, said.append)
    assert "kinds.csv, line 4" in said[0]
    for command in (*categorise, "-o", out), ("label", out, out / "kinds.csv"):
        assert "kinds.csv, line 4" in refusal(*command, code=3)
    assert sources_in(camera) == [("=fox", "categorise"), ("jay", "categorise")]
    assert (out / "kinds.csv").read_bytes() == typed

    (out / "kinds.csv").write_text(typed.decode("utf-16").replace(";7;", ";;"))
    assert sources_in(camera) == [("stoat", "label"), ("crow", "label")]


def test_a_correction_in_a_table_from_before_guesses_were_written_is_kept(known, out):
    rpca("categorise", out, "-m", known / "models", "-o", out.parent / "old.csv")
    lines = (out.parent / "old.csv").read_text().replace(",jay,0", ",crow,0").splitlines()
    (out / "kinds.csv").write_text("".join(line.rsplit(",", 2)[0] + "\n" for line in lines))
    assert kinds_in(out) == {1: "=fox", 2: "crow"}
    rpca("categorise", out, "-m", known / "models", "-o", out)
    assert sources_in(out) == [("=fox", "categorise"), ("crow", "label")]


def test_no_other_table_and_no_edited_one_is_overwritten(known, out, tmp_path):
    def categorise(output):
        return "categorise", tmp_path / "card", "--every", 8, "-m", known / "models", "-o", output

    rpca("categorise", out, "-m", known / "models", "-o", out)
    for _ in range(2):
        rpca(*categorise(tmp_path / "frames.csv"))
    (tmp_path / "frames.csv").write_text((tmp_path / "frames.csv").read_text().replace(".png,", ".png,x", 1))
    before = snapshot(tmp_path)
    for path in (
        *(out / name for name in ("frames.csv", "catalogue.sqlite", "kinds.csv")),
        tmp_path / "frames.csv",
    ):
        assert "choose another output" in refusal(*categorise(path), code=2)
    assert snapshot(tmp_path) == before
