from fractions import Fraction

import numpy as np
import pytest

from rpca_cli.frames import FrameRef, Reader
from sample_data.generate import save_image

av = pytest.importorskip("av")

from rpca_cli.outputs.export.film import Shot, excerpt, write_film  # noqa: E402


def recording(path, codec="libx264", sound="aac", turn=0):
    """Eight seconds with one key frame. The top left is white, frame 35 flashes, second 5 beeps."""
    with av.open(path, "w") as file:
        video = file.add_stream(codec, 10, {"g": "100", "sc_threshold": "0"}, width=64, height=48)
        video.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if turn:
            video.set_display_rotation(turn)
        audio = file.add_stream(sound, 16_000, layout="mono")
        for number in range(80):
            pixels = np.full((48, 64, 3), 180 if number == 35 else 60, np.uint8)
            pixels[:12, :12] = 255
            file.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            wave = np.sin(np.arange(1600, dtype=np.float32) * np.pi / 16) * (50 <= number < 60) / 2
            samples = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
            samples.sample_rate, samples.pts, samples.time_base = 16_000, 1600 * number, Fraction(1, 16_000)
            file.mux(audio.encode(samples))
        file.mux([*video.encode(), *audio.encode()])
    return FrameRef(str(path), "")


def pictures(path):
    with av.open(path) as file:
        assert (file.streams.video[0].codec_context.name, file.streams.video[0].pix_fmt) == (
            "h264",
            "yuv420p",
        )
        return {frame.time: frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)}


def beep(path):
    """Its start and end, in seconds."""
    with av.open(path) as file:
        frames = list(file.decode(audio=0))
    loud = np.flatnonzero(np.concatenate([frame.to_ndarray()[0] for frame in frames]) > 0.15)
    return frames[0].time + loud[[0, -1]] / frames[0].sample_rate


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [("a.mp4", "libx264", "aac"), ("a.avi", "mjpeg", "pcm_s16le"), ("a.ts", "libx264", "aac")],
)
def test_a_clip_starts_between_key_frames_with_its_sound_in_step(tmp_path, name, codec, sound):
    video, clip = recording(tmp_path / name, codec, sound), tmp_path / "clip.mp4"
    assert write_film(clip, [excerpt(video, 45, 54, pad=1)], Reader()) == pytest.approx(3)
    shown = pictures(clip)
    assert list(shown) == pytest.approx(np.arange(30) / 10)
    assert [time for time, pixels in shown.items() if pixels.mean() > 150] == [0]
    assert beep(clip) == pytest.approx([1.5, 2.5], abs=0.03)
    assert clip.read_bytes().index(b"moov") < clip.read_bytes().index(b"mdat")


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="PyAV cannot write one")
def test_a_turned_video_comes_out_upright(tmp_path):
    video = recording(tmp_path / "a.mp4", turn=90)
    write_film(tmp_path / "clip.mp4", [excerpt(video, 0, 1, pad=0.5)], Reader())
    first, *others = pictures(tmp_path / "clip.mp4").values()
    assert first.shape == (64, 48, 3) and len(others) == 6 and first[-8:, :8].min() > 200


def test_stills_of_any_size_and_a_video_make_one_film(tmp_path):
    save_image(tmp_path / "a.png", np.full((49, 49), 200, np.uint8))
    stills = [(FrameRef(str(tmp_path), name), 0.5) for name in ("a.png", "gone.png", "a.png")]
    shots = [Shot(stills), excerpt(recording(tmp_path / "a.mp4"), 70, 79, pad=3)]
    assert write_film(tmp_path / "clip.mp4", shots, Reader()) == pytest.approx(5.5)
    shown = pictures(tmp_path / "clip.mp4")
    assert list(shown)[:4] == pytest.approx([0, 1, 1.5, 1.6])
    assert shown[1.5].shape == (48, 48, 3) and shown[1.5][:4].max() < 20
    assert beep(tmp_path / "clip.mp4") == pytest.approx([2.5, 3.5], abs=0.03)
    with av.open(tmp_path / "clip.mp4") as file:
        assert file.duration / av.time_base == pytest.approx(5.5, abs=0.05)
    assert write_film(tmp_path / "none.mp4", [Shot(stills[1:2])], Reader()) == 0
    assert not (tmp_path / "none.mp4").exists()
