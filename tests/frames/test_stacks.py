import numpy as np
import pytest
import tifffile
from PIL import Image

import rpca_cli
from rpca_cli.core.errors import InputError
from rpca_cli.frames import Reader, locate, open_frames


@pytest.fixture
def stack(colours):
    return np.stack([np.roll(colours // 64 * 64, 5 * shift, axis=1) for shift in range(4)])


def pixels_of(path, indices=None):
    frames = open_frames([path], jobs=2)
    return np.stack([frame.pixels for frame in frames.read(indices or range(len(frames)))])


def save_pages(path, stack, **options):
    first, *rest = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png", "a.webp"])
def test_pages_and_animations_are_stacks(tmp_path, stack, name):
    path = save_pages(tmp_path / name, stack, lossless=True)
    assert np.array_equal(pixels_of(path, [1, 3]), stack[[1, 3]])
    assert np.array_equal(pixels_of(path), stack)
    assert np.array_equal(pixels_of(tmp_path), stack)


def test_a_pngs_poster_and_a_tiffs_preview_are_no_frames(tmp_path, stack):
    assert np.array_equal(pixels_of(save_pages(tmp_path / "a.png", stack, default_image=True)), stack[1:])
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(stack[0, ::2, ::2], subfiletype=1)
        file.write(stack[0])
    assert np.array_equal(pixels_of(tmp_path / "a.tif"), stack[:1])


def test_a_stack_is_named_by_index_alone_and_by_file_among_others(tmp_path, stack, put):
    path = save_pages(tmp_path / "clip.tif", stack)
    put("still.png")
    for given, frame, name in ((path, "2", "000002"), (tmp_path, "clip.tif#2", "clip/000002")):
        frames = open_frames([given])
        assert (frames.refs[2].frame, frames.refs[2].name) == (frame, name)
        assert np.array_equal(Reader().read(locate(frames.roots, frame)).observation.pixels, stack[2])


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays(tmp_path, stack, save, order):
    path = tmp_path / ("a.npy" if save is np.save else "a.npz")
    for saved, expected in [
        (stack, stack),
        (stack[..., :1].astype(">u2"), stack[..., 0]),
        (np.moveaxis(stack, 3, 1) / 4, stack / 4),
        (stack[:, 0, :, 0] + 1e-9, stack[:, 0, :, 0] + 1e-9),
    ]:
        path.unlink(missing_ok=True)
        save(path, np.asarray(saved, order=order))
        assert np.array_equal(pixels_of(path), expected)


def test_labels_may_lie_beside_the_frames(tmp_path, stack):
    np.savez(tmp_path / "a.npz", labels=np.arange(4), pictures=stack)
    assert np.array_equal(pixels_of(tmp_path / "a.npz"), stack)


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"one": np.ones((3, 4)), "two": np.ones((3, 4))}, "under the name 'frames'"),
        ({"components": np.ones((3, 4)), "meta": "{}"}, "give it with -m"),
        ({"a": np.full((3, 4), None)}, "holds object"),
        ({"a": np.ones((3, 8, 8, 8))}, r"shape \(3, 8, 8, 8\)"),
        ({"a": np.ones((0, 4))}, r"shape \(0, 4\)"),
    ],
)
def test_arrays_that_are_no_stack_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        open_frames([tmp_path / "a.npz"])


@pytest.mark.parametrize(
    "shape, value", [((4, 6), 1e300), ((4, 6), -3.4e38), ((4, 6), 1e-44), ((4, 6), 1e-300), ((4,), 1e160)]
)
def test_extreme_floats_are_refused_in_files_and_in_python(tmp_path, shape, value):
    np.save(tmp_path / "a.npy", np.full((3, *shape), value))
    with pytest.raises(InputError, match=r"a\.npy.*rescale"):
        open_frames([tmp_path / "a.npy"])
    with pytest.raises(InputError, match="rescale"):
        rpca_cli.learn(np.full((3, *shape), value))
