import struct
import sys
import weakref
from fractions import Fraction

import av
import numpy as np
import pytest

from rpca_cli.core.errors import InputError
from rpca_cli.frames import key_frames, open_frames, video_index
from rpca_cli.frames.video import Video
from tests.frames.interlaced import field_coded_h264


def read_all(path):
    frames = open_frames([path])
    return [frames.reader.read(ref) for ref in frames.refs]


def numbers(frames):
    """Which of `film`'s frames these are."""
    return [round(frame.observation.pixels[16:, 16:].mean() / 4) for frame in frames]


@pytest.mark.parametrize(
    "name, codec",
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "libx264"),
        ("a.h264", "libx264"),
        ("a.avi", "mjpeg"),
        ("a.avi", "mpeg4"),
        ("año: 1.mov", "mpeg4"),
    ],
)
def test_video_gives_the_same_frames_in_order_and_by_seeking(tmp_path, film, name, codec):
    frames = open_frames([film(tmp_path / name, codec=codec)])
    in_order = [frames.reader.read(ref) for ref in frames.refs]
    levels = [frame.observation.pixels[16:, 16:].mean() for frame in in_order]
    assert np.allclose(levels, 4 * np.arange(50), atol=3)
    for index in (30, 5, 49, 0, 23, 23, 22, 41):
        sought = frames.reader.read(frames.refs[index])
        assert np.array_equal(sought.observation.pixels, in_order[index].observation.pixels)
        assert (sought.time - in_order[0].time).total_seconds() == pytest.approx(index / 10)


def test_the_frame_at_which_an_upload_stopped_is_unreadable(tmp_path, film):
    path = film(tmp_path / "a.avi", length=4, codec="mjpeg")
    path.write_bytes(path.read_bytes()[: path.read_bytes().rindex(b"\xff\xd9") - 8])
    frames = open_frames([path])
    assert [frames.reader.read(ref).verdict for ref in frames.refs] == [None, None, None, "unreadable"]


def test_a_playlist_named_like_a_video_opens_no_other_file(tmp_path, film):
    film(tmp_path / "other.mp4", length=2)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match=r"a\.mp4"):
        open_frames([tmp_path / "a.mp4"])


def test_video_without_the_extra_says_how_to_get_it(tmp_path, film, monkeypatch):
    path = film(tmp_path / "a.mp4", length=2)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"rpca-cli\[video\]"):
        open_frames([path])


@pytest.mark.parametrize(
    "a, b, c, d, upright",
    [
        (0, 1, -1, 0, lambda pixels: np.rot90(pixels, -1)),
        (0, -1, 1, 0, np.rot90),
        (-1, 0, 0, -1, lambda pixels: np.rot90(pixels, 2)),
        (-1, 0, 0, 1, np.fliplr),
        (1, 0, 0, -1, np.flipud),
        (0, 1, 1, 0, lambda pixels: pixels.swapaxes(0, 1)),
        (0, -1, -1, 0, lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1)),
    ],
)
def test_turned_and_mirrored_video_is_upright(tmp_path, film, a, b, c, d, upright):
    plain, one = film(tmp_path / "a.mp4", length=2), 1 << 16
    data = plain.read_bytes()
    at = data.index(struct.pack(">5i", one, 0, 0, 0, one), data.index(b"tkhd"))
    matrix = struct.pack(">5i", a * one, b * one, 0, c * one, d * one)
    (tmp_path / "b.mp4").write_bytes(data[:at] + matrix + data[at + len(matrix) :])
    stored, shown = (read_all(path)[1].observation.pixels for path in (plain, tmp_path / "b.mp4"))
    assert np.array_equal(shown, upright(stored))


def test_metadata_need_not_be_utf_8(tmp_path, film):
    path = film(tmp_path / "a.mp4", length=2, title="cafe")
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert numbers(read_all(path)) == [0, 1]


@pytest.mark.parametrize("name", ["a.h264", "a.mts"])
def test_two_fields_are_one_frame(tmp_path, name):
    (tmp_path / "a.h264").write_bytes(field_coded_h264([40 + 10 * index for index in range(12)]))
    with av.open(str(tmp_path / "a.h264")) as raw, av.open(str(tmp_path / "a.mts"), "w", "mpegts") as clip:
        stream = clip.add_stream_from_template(raw.streams.video[0])
        for field, packet in enumerate(packet for packet in raw.demux() if packet.size):
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 50), field, field
            packet.duration = 1
            clip.mux(packet)
    frames = read_all(tmp_path / name)
    luma = [frame.observation.pixels.mean() * 219 / 255 + 16 for frame in frames]
    assert luma == pytest.approx(40 + 10 * np.arange(12), abs=2)
    assert [frame.offset for frame in frames] == pytest.approx(np.arange(12) / 25)


@pytest.mark.parametrize("first, second", [(300, 10), (0, 0), (2000, 0), (0, 12)])
def test_joined_recordings_are_read_in_their_order(tmp_path, film, first, second):
    parts = [film(tmp_path / "a.ts", stamps=range(at, at + 15)).read_bytes() for at in (first, second)]
    (tmp_path / "both.ts").write_bytes(b"".join(parts))
    frames = read_all(tmp_path / "both.ts")
    assert numbers(frames) == [*range(15)] * 2
    assert [frame.offset for frame in frames] == pytest.approx(np.arange(30) / 10)


@pytest.mark.parametrize(
    "name, codec, b_frames",
    [("a.avi", "libx264", 0), ("a.avi", "libx264", 2), ("a.avi", "mpeg4", 2), ("a.avi", "mjpeg", 0)]
    + [(name, "libx264", 2) for name in ("a.mkv", "a.mp4", "a.ts")],
)
def test_a_variable_rate_gives_each_frame_its_own_time(tmp_path, film, name, codec, b_frames):
    stamps = [0, 1, 2, 5, 6, 10, 11, 12, 20, 21, 22, 23, 24, 25]
    frames = read_all(film(tmp_path / name, codec=codec, stamps=stamps, b_frames=b_frames))
    assert numbers(frames) == [*range(len(stamps))]
    assert [frame.offset for frame in frames] == pytest.approx(np.array(stamps) / 10)


@pytest.mark.parametrize("name, unit", [("a.mkv", 1), ("a.ts", 1), ("a.ts", 188), ("a.avi", 1)])
def test_a_cut_off_video_gives_its_whole_frames_and_names_the_loss(tmp_path, film, name, unit):
    path = film(tmp_path / name, length=24, noise=True)
    whole = path.read_bytes()
    for percent in range(70, 95, 4):
        path.write_bytes(whole[: len(whole) * percent // 100 // unit * unit])
        frames = read_all(path)
        kept = [frame for frame in frames if not frame.verdict]
        assert numbers(kept) == [frame.ref.index for frame in kept]
        assert len(kept) >= 4
        # Between two of its packets, an MPEG-TS may show no sign of a cut.
        if unit == 1:
            assert frames[-1].verdict == "unreadable" and name in frames[-1].reason


@pytest.mark.parametrize(
    "matrix, planes",
    [("bt709", (89, 102, 189)), ("bt470bg", (98, 96, 190)), ("YCgCo", (89, 104, 198))],
)
def test_colour_matrices(tmp_path, matrix, planes):
    """Each is RGB 195, 58, 31, near enough."""
    with av.open(str(tmp_path / "a.mkv"), "w") as clip:
        options = {"qp": "0", "x264-params": f"colormatrix={matrix}"}
        stream = clip.add_stream("libx264", rate=10, width=48, height=32, options=options)
        samples = np.repeat(np.uint8(planes), [32 * 48, 16 * 24, 16 * 24]).reshape(48, 48)
        clip.mux([*stream.encode(av.VideoFrame.from_ndarray(samples, "yuv420p")), *stream.encode()])
    (frame,) = read_all(tmp_path / "a.mkv")
    assert np.abs(frame.observation.pixels - np.array([195, 58, 31])).max() <= 4


@pytest.mark.parametrize("name, codec", [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
def test_a_frame_that_is_decoded_small_has_the_same_colours(tmp_path, film, name, codec):
    frames = open_frames([film(tmp_path / name, 30, codec)])
    (whole,), (small,) = frames.read([25]), frames.read([25], (7, 11))
    assert small.shape == (32, 48, 3) and small.offset == 2.5
    assert np.abs(whole.pixels.reshape(8, 4, 12, 4, 3).mean((1, 3)) - small.pixels).max() <= 2


def test_a_sample_of_a_long_video_keeps_near_its_key_frames(tmp_path, film, monkeypatch):
    monkeypatch.setattr(key_frames, "_FRAMES_TO_DECODE", 10)
    monkeypatch.setattr(key_frames, "_LEAST_AFTER_KEY_FRAME", 2)
    frames = open_frames([film(tmp_path / "a.avi", 48, "mpeg4", b_frames=0)], jobs=2).for_sampling()
    assert [ref.index for ref in frames.refs] == [at // 6 * 6 + at % 6 // 3 for at in range(48)]
    assert [frame.offset for frame in frames.read([2, 4, 29, 47])] == [0, 0.1, 2.5, 4.3]


def test_a_jump_decodes_fewer_frames_and_gives_the_same_pixels(tmp_path, film, monkeypatch):
    frames = open_frames([film(tmp_path / "a.mp4", noise=True, b_frames=3)])
    expected = [frame.pixels for frame in frames.read(range(len(frames)))]
    for index in (4, 2, 3, 11, 10, 9, 47, 49, 48, 1):
        assert np.array_equal(frames.reader.read(frames.refs[index]).observation.pixels, expected[index])
    decode, outputs = video_index._decode, []
    monkeypatch.setattr(video_index, "_decode", lambda *given: outputs.append(decode(*given)) or outputs[-1])
    frames.reader.read(frames.refs[1])
    frames.reader.read(frames.refs[5])
    assert sum(map(len, outputs)) < 4


def test_a_closed_video_is_freed_without_a_collection(tmp_path, film):
    video = Video(str(film(tmp_path / "a.mp4")), version=0)
    video.read(3)
    video.close()
    held = weakref.ref(video)
    del video
    assert held() is None
