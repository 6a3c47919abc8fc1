"""Categories by deep, on small random weights, and the kinds of a result folder's events."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import rpca_cli
from rpca_cli.models.categories import descriptor
from rpca_cli.models.networks import siglip, weights
from rpca_cli.results.catalogue import Kind, Label, Results, labels
from rpca_cli.results.sync import labelling
from sample_data.generate import save_image
from tests.running import refusal, rows, rpca, snapshot, summary

COLOURS = {"=fox": (250, 20, 20), "jay": (20, 20, 250)}
STRANGER = {"frog": (20, 250, 20)}
DETECT = ("--method", "rpca", "--rank", 1)


def shot(seed, kind=None, size=(48, 64)):
    rng = np.random.default_rng(seed)
    frame = rng.normal(120, 1, (*size, 3))
    if kind:
        y, x = rng.integers(0, np.subtract(size, 20))
        frame[y : y + 20, x : x + 20] = (COLOURS | STRANGER)[kind]
    return frame.astype(np.uint8)


@pytest.fixture(scope="module", autouse=True)
def few_patches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(descriptor, "_WHOLE_PATCHES", 30)
        patch.setattr(descriptor, "_CLOSE_UP_SIDE", 42)
        patch.setattr(descriptor, "SIDE", 42)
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


@pytest.fixture
def colour_words(monkeypatch, tmp_path):
    """In place of SigLIP, a network that knows red and blue. It returns the phrases that it was given."""
    asked = []

    def phrases(folder, prompts):
        asked.extend(prompts)
        red, blue = (np.array([word in one for one in prompts]) for word in ("red", "blue"))
        # The last two values make a name less like a picture without colour than its rivals are.
        return np.column_stack([0.2 * red, 0.2 * blue, 1 - 0.5 * (red | blue), 0.87 * (red | blue)])

    def describe(crop):
        red, _, blue = (crop > 200).mean(axis=(0, 1))
        return np.array([red > 0.2, blue > 0.2, 0.1, 0], float)

    monkeypatch.setattr(siglip, "find", lambda: tmp_path)
    monkeypatch.setattr(siglip, "describe_phrases", phrases)
    monkeypatch.setattr(siglip, "picture_tower", lambda folder: SimpleNamespace(describe=describe))
    return asked


def later(folder, hour, *kinds):
    """A visit of one frame for each kind, twenty minutes apart."""
    for minute in range(20 * len(kinds)):
        kind = kinds[minute // 20] if minute % 20 == 5 else None
        if minute % 20 in (4, 5, 6):
            save_image(folder / f"2025-06-14_{hour:02d}-{minute:02d}-00.png", shot(90 + minute, kind))


def table_of(folder, text):
    """{1} stands for the best frame of event 1."""
    best = [event.best_frame for event in Results.open(folder).events()]
    (folder.parent / "labels.csv").write_text(text.format(None, *best))
    return folder.parent / "labels.csv"


def label(folder, text):
    return summary("label", folder, table_of(folder, text))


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


def test_a_result_folder_gets_a_kind_for_each_event_and_remembers_its_models(known, out, tmp_path):
    assert "knows no kinds yet" in refusal("categorise", out, code=2)
    assert summary("categorise", out, "-m", known / "models", "-o", out)["counts"] == {"=fox": 1, "jay": 1}
    assert sources_in(out) == [("=fox", "categorise"), ("jay", "categorise")]
    best = [row["best_frame"] for row in rows(out / "events.csv")]
    assert [row["frame"] for row in rows(out / "kinds.csv")] == best
    assert "would be overwritten" in refusal("categorise", out, "-o", out / "events.csv", code=2)
    later(tmp_path / "card", 8, "jay")
    rpca("detect-outliers", tmp_path / "card", *DETECT, "-o", out)
    assert [row["kind"] for row in rows(out / "events.csv")] == ["./=fox", "jay", "jay"]


def test_models_of_pixels_name_events_too(out, tmp_path):
    for kind in COLOURS:
        for seed in range(6):
            frame = np.full((48, 64, 3), COLOURS[kind], np.uint8) + np.uint8(seed)
            save_image(tmp_path / f"sorted/{kind}/{seed}.png", frame)
    rpca("learn", tmp_path / "sorted", "--per-category", "--rank", 1, "-o", tmp_path / "models")
    rpca("categorise", out, "-m", tmp_path / "models")
    assert kinds_in(out) == {1: "=fox", 2: "jay"}


def test_names_need_no_examples_and_leave_a_stranger_unnamed(out, colour_words, tmp_path):
    rpca("categorise", out, "--names", "renard=red fox, blue jay")
    asked = len(colour_words)
    later(tmp_path / "card", 8, "frog", "=fox")
    rpca("detect-outliers", tmp_path / "card", *DETECT, "-o", out)
    assert kinds_in(out) == {1: "renard", 2: "blue jay", 4: "renard"}
    with Results.open(out, live=True) as results:
        labels.rename(results.catalogue, "blue jay", "geai")
    rpca("categorise", out)
    assert kinds_in(out)[2] == "geai" and len(colour_words) == asked
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(siglip, "find", lambda: None)
        assert (
            "weights for --names are gone"
            in rpca("label", out, table_of(out, "frame,label\n{3},occupied")).err
        )
    assert kinds_in(out) == {1: "renard", 2: "geai", 4: "renard"}
    rpca("categorise", out, "--names", "")
    assert kinds_in(out) == {}


def test_names_without_their_weights_say_the_size_and_the_remedy(out):
    said = refusal("categorise", out, "--names", "fox", code=3)
    assert "815 MB" in said and "FOLDER/siglip" in said


def test_two_kinds_in_one_frame_are_told_apart(known, out, tmp_path):
    frame = shot(1)
    frame[4:24, 2:22], frame[24:44, 42:62] = COLOURS.values()
    later(tmp_path / "card", 8, "jay")
    save_image(tmp_path / "card/2025-06-14_08-05-00.png", frame)
    rpca("detect-outliers", tmp_path / "card", "-m", out / "model.npz", "-o", out)
    rpca("categorise", out, "-m", known / "models")
    assert sorted(kinds_in(out)[3].split("; ")) == ["=fox", "jay"]
    objects = sorted(
        (int(row["x"]), row["kind"]) for row in rows(out / "objects.csv") if "08-05" in row["frame"]
    )
    assert [kind for _, kind in objects] == ["./=fox", "jay"]


@pytest.mark.parametrize("is_wiped_first", [False, True])
def test_labels_teach_this_survey_and_the_next_without_pictures(
    random_weights, tmp_path, monkeypatch, is_wiped_first
):
    monkeypatch.setenv("RPCA_WEIGHTS", str(random_weights))
    out, deep = tmp_path / "out", ("--method", "deep")
    later(card(tmp_path / "card"), 8, "jay", "=fox")
    rpca("detect-outliers", tmp_path / "card", *deep, "-o", out)
    rpca("detect-outliers", card(tmp_path / "next", ("jay", "=fox")), *deep, "-o", tmp_path / "next-out")
    assert "no labelled kind" in refusal("learn", out, "--per-category", "-o", tmp_path / "kinds", code=3)
    if is_wiped_first:
        shutil.rmtree(tmp_path / "card")
    assert "knows 2 kinds" in label(out, "frame,kind\n{1},fox/vixen\n{2},jay\n")["account"]
    assert sources_in(out)[2:] == [("jay", "learnt"), ("fox/vixen", "learnt")]
    shutil.rmtree(tmp_path / "card", ignore_errors=True)
    before = snapshot(out)
    rpca("learn", out, "--per-category", "-o", tmp_path / "kinds")
    rpca("categorise", tmp_path / "next-out", "-m", tmp_path / "kinds")
    assert kinds_in(tmp_path / "next-out") == {1: "jay", 2: "fox/vixen"} and snapshot(out) == before


def test_a_person_takes_the_place_of_a_wrong_kind_and_of_its_guesses(
    random_weights, out, tmp_path, monkeypatch
):
    monkeypatch.setenv("RPCA_WEIGHTS", str(random_weights))
    later(tmp_path / "card", 8, "=fox")
    rpca("detect-outliers", tmp_path / "card", *DETECT, "-o", out)
    label(out, "frame,kind\n{1},fox\n")
    assert kinds_in(out)[3] == "fox"
    label(out, "frame,label\n{1},person\n")
    assert kinds_in(out) == {}


def test_a_round_that_runs_out_of_time_leaves_the_rest_for_the_next(random_weights, out, monkeypatch):
    monkeypatch.setenv("RPCA_WEIGHTS", str(random_weights))
    with Results.open(out, live=True) as results:
        best = results.catalogue.frame(results.events()[0].best)
        labels.store(results.catalogue, {best.key: Label(kinds=(("fox", None),))}, "test")
    rounds = [labelling.teach_and_publish(out, print, seconds)["has_more"] for seconds in (0, np.inf, 0)]
    assert rounds == [True, False, False]


def test_kinds_do_not_outlive_their_events(known, out, tmp_path):
    rpca("categorise", out, "-m", known / "models", "-o", out / "kinds.csv")
    for minute in (3, 4):
        (tmp_path / f"card/2025-06-14_07-{minute:02d}-00.png").unlink()
    rpca("detect-outliers", tmp_path / "card", *DETECT, "-o", out, "--replace")
    assert kinds_in(out) == {1: "jay"}


def test_a_reused_card_is_not_taken_for_the_frames_that_were_judged(known, out, tmp_path):
    shutil.copytree(out, tmp_path / "copy")
    card(tmp_path / "card", ("jay", "jay"))
    assert "gone or have changed" in rpca("categorise", out, "-m", known / "models").err
    assert kinds_in(out) == {2: "jay"}
    shutil.rmtree(tmp_path / "card")
    assert "put its frames back" in refusal("categorise", tmp_path / "copy", "-m", known / "models", code=3)
    rpca("categorise", out, "-m", known / "models")
    assert kinds_in(out) == {2: "jay"}


def test_each_camera_of_a_survey_gets_kinds_even_a_later_one(known, tmp_path):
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
    card(tmp_path / "cameras/west", ("jay", "jay"))
    rpca("detect-outliers", tmp_path / "cameras", "--per-camera", *DETECT, "-o", tmp_path / "out")
    assert kinds_in(tmp_path / "out/west") == {1: "jay", 2: "jay"}


def test_moved_weights_are_named_with_the_parameter(known, out, random_weights, tmp_path, monkeypatch):
    folder = shutil.copytree(random_weights, tmp_path / "weights")
    options = "--per-category", "--method", "deep", "--param", f"weights={folder}"
    rpca("learn", known / "sorted", *options, "-o", tmp_path / "models")
    shutil.rmtree(folder)
    monkeypatch.setattr(weights, "_networks", {})
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    command = "categorise", out, "-m", tmp_path / "models", "-o", out
    assert "name their folder" in refusal(*command, code=3)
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


def test_an_edited_table_is_set_aside_and_label_takes_its_corrections(known, out):
    rpca("categorise", out, "-m", known / "models", "-o", out)
    edit(
        out / "kinds.csv",
        lambda row: {"note": row["event"], "category": "crow" if row["event"] == "2" else "Empty"},
    )
    typed = (out / "kinds.csv").read_bytes()
    assert "rpca label" in rpca("categorise", out, "-o", out).err
    assert (out / "kinds.edited.csv").read_bytes() == typed
    rpca("label", out, out / "kinds.edited.csv")
    assert sources_in(out) == [("crow", "label")]
    assert [row["note"] for row in rows(out / "frames.csv") if row["note"]] == ["1", "2"]


def test_the_table_of_an_earlier_release_is_taken_over_once(out):
    first, second = (event.best_frame for event in Results.open(out).events())
    with Results.open(out, live=True) as results:
        results.catalogue.notes.has_older_kinds = True
    header = "frame,category,uncertainty,event,guess\n"
    (out / "kinds.csv").write_text(f"{header}{first},fox,0.5,1,fox\n{second},crow,0.5,2,jay\n")
    labelling.publish(out, print)
    (out / "kinds.csv").write_text(f"{header}{first},stoat,0.5,1,fox\n")
    assert sources_in(out) == [("fox", "categorise"), ("crow", "label")]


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


@pytest.mark.parametrize("name", ["frames.csv", "events.csv"])
def test_a_saved_table_never_turns_a_guess_into_a_label_even_once_it_has_changed(known, out, name, tmp_path):
    later(tmp_path / "card", 8, "jay")
    rpca("detect-outliers", tmp_path / "card", *DETECT, "-o", out)
    rpca("categorise", out, "-m", known / "models")
    (tmp_path / name).write_text((out / name).read_text().replace(",jay,", ",crow,", 1))
    rpca("label", out, tmp_path / name)
    with Results.open(out, live=True) as results:
        labels.rename(results.catalogue, "=fox", "vixen")
    assert "once guessed" in rpca("label", out, tmp_path / name).err
    assert [source == "label" for _, source in sources_in(out)] == [False, True, False]


def test_a_persons_name_is_never_learnt_or_carried_on(random_weights, out, tmp_path, monkeypatch):
    monkeypatch.setenv("RPCA_WEIGHTS", str(random_weights))
    later(tmp_path / "card", 8, "=fox")
    rpca("detect-outliers", tmp_path / "card", *DETECT, "-o", out)
    label(out, "frame,label,kind\n{1},person,Ann Example\n{2},animal,jay\n")
    assert kinds_in(out) == {1: "Ann Example", 2: "jay"}
    assert "jay (1)" in rpca("learn", out, "--per-category", "-o", tmp_path / "kinds").out
    assert snapshot(tmp_path / "kinds").keys() == {"jay.npz"}


def test_calling_it_a_person_settles_a_guess_of_person(out):
    label(out, "frame,label\n{1},person\n")
    with Results.open(out, live=True) as results:
        keys = [frame.key for frame in results.frames() if frame.has_objects]
        labels.store_guesses(results.catalogue, {key: [Kind("person", None, "categorise")] for key in keys})
    assert kinds_in(out) == {2: "person"}
