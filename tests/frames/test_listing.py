import os
import pickle

import numpy as np
import pytest

from rpca_cli.core.errors import InputError
from rpca_cli.frames import COLLECTED_MARKER, InputOptions, Reader, first_level_folders, locate, open_frames

RECURSIVE = InputOptions(recursive=True)


def listed(*inputs, options=RECURSIVE, **more):
    return [ref.frame for ref in open_frames(inputs, options, **more).refs]


def test_order_is_natural_and_keeps_folders_together(tmp_path, put):
    order = ["a/9.png", "a b/1.png", "f1.png", "f1-2.png", "F2.PNG", "f10.png"]
    put(*reversed(order))
    assert listed(tmp_path) == order


def test_files_given_in_a_shells_order_are_sorted_and_read_once(tmp_path, put):
    put("f10.png", "f2.png", "._f2.png")
    (tmp_path / "notes.txt").touch()
    (tmp_path / "model.npz").touch()
    assert listed(*sorted(tmp_path.iterdir()), tmp_path) == ["f2.png", "f10.png"]


@pytest.mark.parametrize("pattern", ["", "*", "**/*", "**"])
def test_clutter_and_earlier_outputs_are_passed_over(tmp_path, put, pattern):
    put("a.png", "._a.png", ".cache/b.png", "@eaDir/a.png/thumb.jpg", "Thumbnails/a.jpg", "kept/a.png")
    put("old/masks/a.png", "old/overlays/a.jpg", "new/masks/a.png", "roi.png", "gaps/a.png")
    put("axes/mean.png", "axes/sheet.png", "axes/eigenimage-01.png")
    for name in ("Thumbs.db", "model.npz", "old/run.json", f"kept/{COLLECTED_MARKER}"):
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe.jpg")
    options = InputOptions(recursive=True, roi=str(tmp_path / "roi.png"), missing=tmp_path / "gaps")
    assert listed(tmp_path / pattern, options=options, outputs=[tmp_path / "new"]) == ["a.png"]


def test_outputs_are_read_when_they_are_asked_for(tmp_path, put):
    put("masks/a.png")
    (tmp_path / "run.json").touch()
    assert listed(tmp_path / "masks") == ["a.png"]


def test_a_users_own_folder_called_masks_is_read(tmp_path, put):
    put("masks/a.png", "mean.png")
    assert listed(tmp_path) == ["masks/a.png", "mean.png"]


def test_brackets_are_literal_where_the_folder_exists(tmp_path, put):
    put("año [2024]/f1.png", "año [2024]/f2.png", "año [2024]/g.png")
    assert listed(tmp_path / "año [2024]") == ["f1.png", "f2.png", "g.png"]
    assert listed(tmp_path / "año [2024]/f[2-9]**.png") == ["f2.png"]


def test_links_neither_loop_nor_repeat(tmp_path, put):
    put("in/real/a.png", "elsewhere/b.png")
    for link, target in {"real/up": "..", "top": "..", "again": "real", "more": "../elsewhere"}.items():
        (tmp_path / "in" / link).symlink_to(target)
    (tmp_path / "in/self").symlink_to("self")
    assert listed(tmp_path / "in") == ["more/b.png", "real/a.png"]


def test_a_dead_link_is_an_unreadable_frame(tmp_path, put):
    put("a.png")
    (tmp_path / "b.png").symlink_to("gone.png")
    frames = open_frames([tmp_path])
    assert frames.reader.read(frames.refs[1]).verdict == "unreadable"


def test_taken_names_get_a_suffix(tmp_path, put):
    put("a.jpg", "A.png", "a.tif")
    (tmp_path / "a.CR2").touch()
    names = {ref.frame: ref.name for ref in open_frames([tmp_path]).refs}
    assert names == {"A.png": "A", "a.CR2": "a.CR2", "a.jpg": "a-2", "a.tif": "a-3"}


def test_two_cards_with_the_same_file_names_stay_apart(tmp_path, put):
    put("one/1.png", "two/1.png", "three/2.png")
    assert listed(tmp_path / "one", tmp_path / "two") == ["one/1.png", "two/1.png"]
    assert listed(tmp_path / "one", tmp_path / "three") == ["1.png", "2.png"]


@pytest.mark.parametrize("name", ["画像 #3.png", os.fsdecode(b"caf\xe9.png"), "=1+1.png", "x" * 251 + ".png"])
def test_any_name_is_text_and_leads_back_to_its_file(tmp_path, put, colours, name):
    put(name)
    frames = open_frames([tmp_path])
    (ref,) = frames.refs
    assert len(ref.name.encode()) <= 200
    again = locate(frames.roots, ref.frame.encode().decode())
    assert np.array_equal(Reader().read(again).observation.pixels, colours)


def test_a_deleted_frame_is_not_located(tmp_path):
    assert locate([str(tmp_path)], "gone.png") is None


def test_every_thins_the_frames_and_remembers_the_rest(tmp_path, put):
    put(*(f"{i}.png" for i in range(5)))
    frames = open_frames([tmp_path], InputOptions(every=2))
    assert [ref.frame for ref in frames.refs] == ["0.png", "2.png", "4.png"]
    assert frames.left_out == ["1.png", "3.png"]


def test_nothing_to_read_names_the_remedy(tmp_path, put):
    put("June/a.png")
    np.save(tmp_path / "June/x.npy", np.ones((3, 4)))
    with pytest.raises(InputError, match="--recursive"):
        open_frames([tmp_path])
    with pytest.raises(InputError, match="pattern"):
        open_frames([tmp_path / "*.jpg"])
    with pytest.raises(InputError, match="absent does not exist"):
        open_frames([tmp_path / "absent"])
    (tmp_path / "June/a.png").unlink()
    with pytest.raises(InputError, match="name the file itself"):
        open_frames([tmp_path / "June"])


def test_cameras_are_the_first_level_folders_that_are_not_ours(tmp_path, put):
    put("cam10/a.png", "cam2/a.png", "cam2/masks/a.png", "@eaDir/a.png", "old/masks/a.png", "out/a.png")
    (tmp_path / "old/run.json").touch()
    (tmp_path / "cam2/run.json").touch()
    assert [path.name for path in first_level_folders(tmp_path, [tmp_path / "out"])] == ["cam2", "cam10"]


def test_what_workers_are_sent_holds_no_pixels(tmp_path, put):
    put("in/a.png", "roi.png", pixels=np.full((300, 400), 255, np.uint8))
    options = InputOptions(roi=str(tmp_path / "roi.png"), pixel_weights=tmp_path / "roi.png")
    frames = open_frames([tmp_path / "in"], options)
    sent = pickle.dumps((frames.reader, frames.refs))
    reader, refs = pickle.loads(sent)
    assert len(sent) < 2000
    assert reader.read(refs[0]).observation.region.all()
