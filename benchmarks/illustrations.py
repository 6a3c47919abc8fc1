"""Draw the manual's pictures of `auto` from generated frames.

python -m benchmarks.illustrations docs/images
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.labelled import Labelled, load
from benchmarks.sheets import Tile, save_sheet
from rpca_cli import detect_outliers, learn, reconstruct
from rpca_cli.core.imageops import from_grid
from rpca_cli.core.records import DEFAULT_CRITERIA
from rpca_cli.models import axis_images
from rpca_cli.models.scene.detection.evidence import Surroundings
from rpca_cli.models.scene.detection.inputs import RESIDUAL, network_inputs
from rpca_cli.models.scene.detection.judging import judge_placed
from rpca_cli.models.scene.detection.weighing import aligned_logits
from rpca_cli.models.scene.learning.learn_scene import learn_scene
from rpca_cli.models.scene.placement import placed_frames
from rpca_cli.results.eigenimages import axis_picture
from sample_data.generate import Camera, Shot

_SAMPLE = Path(__file__).parents[1] / "sample_data"


def _busiest(shots: list[Shot]) -> int:
    return int(np.argmax([shot.mask.sum() for shot in shots]))


def first_screen(sample: Labelled) -> list[Tile]:
    frames = np.stack(sample.frames)
    model, frame = learn(frames), frames[[max(sample.truth, key=lambda at: sample.truth[at].sum())]]
    background, found = reconstruct(model, frame), detect_outliers(model, frame)
    return [
        ("frame", frame[0]),
        ("background", background.reconstruction[0]),
        ("mask", found.mask[0] * 255.0),
        ("first eigenimage", axis_picture(axis_images(model)[0])),
    ]


def stages(shots: list[Shot]) -> list[list[Tile]]:
    sequence, place = Labelled("", [shot.frame for shot in shots], {}), _busiest(shots)
    scene = learn_scene(sequence)
    (frame,) = filter(None, placed_frames(scene, sequence.read([place])))
    aligned, noise = frame.aligned, frame.view.subspace.noise[0]
    inputs, logits = network_inputs(frame.view, aligned, []), aligned_logits(frame)
    gain = from_grid(aligned.light.gain, scene.space.size)[0, 0]
    return [
        [
            ("frame", frame.observation.pixels),
            (
                "aligned, without the clock",
                scene.space.pixels(aligned.planes[0]) * aligned.known[0, ..., None],
            ),
            ("mean", scene.mean_image()),
            ("first axis", axis_picture(scene.axis_images()[0])),
        ],
        [
            ("gain", axis_picture(gain - gain.mean())),
            ("inliers", 255 * aligned.light.inliers[0]),
            ("background in this light", scene.space.pixels(frame.background)),
            ("usual noise", 255 * noise / np.quantile(noise, 0.99)),
        ],
        [
            ("residual", axis_picture(inputs[RESIDUAL][0])),
            ("presence", 255 * expit(logits.presence)),
            ("outline", 255 * expit(logits.outline)),
            ("mask", next(judge_placed([(frame, Surroundings())], DEFAULT_CRITERIA, wait=0)).mask),
        ],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    save_sheet([first_screen(load(_SAMPLE, _SAMPLE))], folder / "first-screen.jpg", 225, 300)
    save_sheet(stages(Camera(seed=1, clock=True, shake=1.5, shadows=True).shots(60)), folder / "auto.jpg")


if __name__ == "__main__":
    main()
