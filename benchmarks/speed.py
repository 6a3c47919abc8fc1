"""Time and memory beside the peers, as Markdown tables. Run it on an idle machine.

python -m benchmarks.speed [FOLDER] [--only PART]...
"""

import argparse
import platform
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from benchmarks.markdown import print_table
from benchmarks.processes import Command, Cost, in_turns, measure, peer, rpca, typical
from benchmarks.workloads import Workloads
from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError
from rpca_cli.core.execution import chunks_of, open_executor, single_threaded, usable_cores
from rpca_cli.frames import open_frames
from rpca_cli.models import LearnSettings, decode_size, judge_each, learn_model
from rpca_cli.models.networks.weights import choose
from rpca_cli.results.pipeline import row_of
from rpca_cli.results.store.frame_files import mask_file
from rpca_cli.tables.writing import encode_rows

_COMPARISON = ("job", "frames", "peer", "rpca, s", "peer, s", "ratio", "CPU ratio", "rpca, MB", "peer, MB")
_LIBRARIES = "import numpy, cv2, typer, PIL.Image"
_SURVEY_FRAMES = 10_000_000
_IDLE_TASKS = 500


def _count(folder: Path) -> int:
    return len(list(folder.iterdir()))


def _compared(job: str, frames: int, name: str, ours: Cost, theirs: Cost) -> Sequence[object]:
    times = f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", f"{ours.seconds / theirs.seconds:.2f}"
    cpu = f"{ours.cpu_seconds / theirs.cpu_seconds:.2f}"
    return job, frames, name, *times, cpu, round(ours.megabytes), round(theirs.megabytes)


def _detect(work: Workloads, folder: Path, *options: object) -> Command:
    return rpca("detect-outliers", folder, "-o", work.scratch / f"results-{folder.name}", *options)


def mog2(work: Workloads, repeats: int) -> None:
    """From a folder to masks, against OpenCV's MOG2."""
    full_hd = work.converted("full-hd", 200, (1920, 1080), "RGB", ".jpg")
    jobs = {
        "apply a model": (work.video, ("-m", work.model)),
        "learn and apply": (work.video, ()),
        "learn and apply, 1920×1080": (full_hd, ()),
    }
    rows = []
    for job, (folder, options) in jobs.items():
        theirs = peer("mog2", folder, work.scratch / f"mog2-{folder.name}")
        costs = in_turns(_detect(work, folder, *options), theirs, repeats)
        rows.append(_compared(job, _count(folder), "MOG2", *costs))
    print_table(_COMPARISON, rows)


def deep(work: Workloads, repeats: int) -> None:
    """`--method deep` on frames of 8 megapixels, once: against MOG2, and the bare network in PyTorch."""
    folder = work.converted("trail-camera", 100, (3264, 2448), "RGB", ".jpg")
    weights, peers = choose().folder, {"MOG2": peer("mog2", folder, work.scratch / "mog2-trail-camera")}
    if find_spec("torch") and find_spec("transformers"):
        peers["DINOv2 in PyTorch"] = peer("dinov2", folder, weights)
    ours = measure(_detect(work, folder, "--method", "deep"))
    rows = [
        _compared("learn and apply, deep", _count(folder), name, ours, measure(one))
        for name, one in peers.items()
    ]
    print_table(_COMPARISON, rows)
    core_hours = _SURVEY_FRAMES * ours.seconds * usable_cores() / _count(folder) / 3600
    print(f"\nAt that rate, ten million such frames take at most {core_hours:.0f} core-hours.")


def as_it_is(work: Workloads, repeats: int) -> None:
    """The default on the folder itself, such as a real card, against MOG2, once."""
    folder = work.given or work.video
    ours, theirs = in_turns(
        _detect(work, folder), peer("mog2", folder, work.scratch / "mog2-card"), repeats=1
    )
    print_table(_COMPARISON, [_compared("learn and apply", _count(folder), "MOG2", ours, theirs)])
    print(f"\nThat is {3600 * _count(folder) / ours.seconds:.0f} frames an hour.")


def accaltproj(work: Workloads, repeats: int) -> None:
    """Learning from grey frames of 160×120, against AccAltProj at rank 10."""
    folder = work.paper_sized
    costs = in_turns(rpca("learn", folder, "-o", work.scratch / "a.npz"), peer("accaltproj", folder), repeats)
    print_table(_COMPARISON, [_compared("learn", _count(folder), "AccAltProj", *costs)])


def pcp(work: Workloads, repeats: int) -> None:
    """Algorithm 5 at rank 10 on grey frames of 160×120, against principal component pursuit, once."""
    folder = work.paper_sized
    ours = rpca("learn", folder, "--method", "rpca", "--rank", 10, "-o", work.scratch / "b.npz")
    costs = in_turns(ours, peer("pcp", folder), repeats=1)
    print_table(_COMPARISON, [_compared("learn --method rpca", _count(folder), "PCP", *costs)])


def memory(work: Workloads, repeats: int) -> None:
    """Learning and applying on frames of 12 megapixels, once."""
    folder = work.converted("large", 60, (4000, 3000), "RGB", ".jpg")
    cost = measure(_detect(work, folder))
    print_table(("frames", "s", "peak MB"), [(_count(folder), f"{cost.seconds:.1f}", round(cost.megabytes))])


def scaling(work: Workloads, repeats: int) -> None:
    """Learning and applying on ten times the frames, once."""
    tenfold = work.linked("tenfold", work.paths * 10)
    few, many = in_turns(_detect(work, work.video), _detect(work, tenfold), repeats=1)
    rows = [
        (len(work.paths), f"{few.seconds:.1f}", round(few.megabytes)),
        (10 * len(work.paths), f"{many.seconds:.1f}", round(many.megabytes)),
        ("ratio", f"{many.seconds / few.seconds:.1f}", f"{many.megabytes / few.megabytes:.2f}"),
    ]
    print_table(("frames", "s", "peak MB"), rows)


def update(work: Workloads, repeats: int) -> None:
    """An `update` with one new frame, against only importing NumPy, OpenCV, Typer and Pillow."""
    earlier = work.paths[:-repeats][:200]
    folder = work.linked("camera", earlier)
    command = rpca("update", folder, "-m", work.scratch / "camera.npz", "-o", work.scratch / "updated")
    measure(command)
    ours, imports = [], []
    for number, path in enumerate(work.paths[len(earlier) :][:repeats], len(earlier)):
        work.linked("camera", [path], first=number)
        ours.append(measure(command))
        imports.append(measure([sys.executable, "-c", _LIBRARIES]))
    print_table(_COMPARISON, [_compared("update", 1, "imports", typical(ours), typical(imports))])


def stages(work: Workloads, repeats: int) -> None:
    """Where the time goes on one core, and what ten million such frames would need."""
    seconds, written = _time_stages(work)
    learning, count = seconds.pop("learn"), len(work.paths)
    total = learning + sum(seconds.values())
    rows = [("learn, once", f"{learning:.2f}", "", f"{learning / total:.0%}")]
    rows += [(name, f"{s:.2f}", f"{1e3 * s / count:.3f}", f"{s / total:.0%}") for name, s in seconds.items()]
    print_table(("stage", "s", "ms per frame", "share"), rows)

    per_frame, per_task = sum(seconds.values()) / count, _seconds_per_dask_task()
    chunk = len(next(chunks_of(range(_SURVEY_FRAMES), open_frames([work.video]).shape)))
    core_hours, gigabytes = _SURVEY_FRAMES * per_frame / 3600, _SURVEY_FRAMES * written / count / 1e9
    needs = {
        "one frame, on one core": f"{1e3 * per_frame:.2f} ms",
        f"Dask's own cost for one task of {chunk} frames": f"{1e3 * per_task:.1f} ms",
        "ten million frames: decoding, judging and writing": f"{core_hours:.1f} core-hours",
        "ten million frames: Dask's own cost": f"{_SURVEY_FRAMES / chunk * per_task / 3600:.2f} hours",
        "ten million frames: masks and rows, not rounded to disk blocks": f"{gigabytes:.1f} GB",
        "learning, per thousand cameras": f"{1000 * learning / 3600:.2f} core-hours",
        "workers that one scheduler keeps busy": f"about {chunk * per_frame / per_task:.0f}",
    }
    print_table(("cost", "measured or projected"), needs.items())


def _time_stages(work: Workloads) -> tuple[dict[str, float], int]:
    """The seconds spent in each stage, and the bytes written."""
    seconds: dict[str, float] = defaultdict(float)
    frames, written = open_frames([work.video]), 0

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds[name] += time.perf_counter() - began

    with single_threaded():
        with stage("learn"):
            model = learn_model(frames, LearnSettings())
        for refs in chunks_of(frames.refs, frames.shape):
            with stage("decode"):
                read = [frames.reader.read(ref, decode_size(model)) for ref in refs]
            seen = [None if frame.verdict else frame.observation for frame in read]
            with stage("judge"):
                judgements = list(judge_each(model, seen, range(len(seen))))
            with stage("write"):
                for frame, judgement in zip([f for f in read if not f.verdict], judgements, strict=True):
                    name, content = mask_file(frame.ref.name, judgement)
                    disk.write(work.scratch / name, content)
                    row = row_of(frame, judgement)
                    written += len(content) + len(encode_rows([[row.frame, row.time, row.verdict, row.name]]))
    return seconds, written


def _seconds_per_dask_task() -> float:
    """From tasks that do nothing, on a local cluster whose workers have started."""
    with open_executor(scheduler="local") as executor:
        for _ in ("warming up", "measured"):
            began = time.perf_counter()
            with executor.map(abs, range(_IDLE_TASKS)) as results:
                list(results)
        return (time.perf_counter() - began) / _IDLE_TASKS


PARTS: dict[str, Callable[[Workloads, int], None]] = {
    part.__name__: part for part in (mog2, deep, as_it_is, accaltproj, pcp, memory, scaling, update, stages)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, help="stills from one camera (default: generated)")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--frames", type=int, default=1700, help="use at most this many (default: 1700)")
    parser.add_argument("--repeats", type=int, default=3, help="take the median of this many (default: 3)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = Workloads(Path(scratch), options.folder, options.frames)
        height, width = open_frames([work.video]).shape[:2]
        source = f"{len(work.paths)} frames of {width}×{height} from {options.folder or 'the generator'}"
        print(f"{source}; {usable_cores()} cores, {platform.machine()}, Python {platform.python_version()}")
        for name in options.only or PARTS:
            print(f"\n### {name}\n\n{PARTS[name].__doc__}", flush=True)
            PARTS[name](work, options.repeats)


if __name__ == "__main__":
    try:
        main()
    except RpcaError as error:
        sys.exit(str(error))
