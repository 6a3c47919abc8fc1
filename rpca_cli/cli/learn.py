from pathlib import Path
from typing import Annotated

from rpca_cli.cli.console import Console, counted
from rpca_cli.cli.info import convergence
from rpca_cli.cli.options.job import make_job
from rpca_cli.cli.options.learning import LearningOptions
from rpca_cli.cli.options.reading import Reading
from rpca_cli.cli.options.shared import Frames, Jobs, option


def learn(
    frames: Frames,
    output: Annotated[
        Path, option(None, "MODEL", "The model file; with --per-category, a folder.", "-o", "--output")
    ],
    learning: LearningOptions,
    reading: Reading,
    console: Console,
    per_category: Annotated[
        bool,
        option(
            None,
            None,
            "Learn a model for each subfolder, or for each of a result folder's kinds.",
            "--per-category",
        ),
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Learn a model from frames and save it.

    \b
    Examples:
      rpca learn captures/ -o model.npz --eigenimages eigenimages/
      rpca learn vectors.npy --method irls --rank 5 -o model.npz
      rpca learn faces/ --per-category -o models/
      rpca learn results/ --per-category -o kinds/
    """
    job = make_job(frames, output, reading, learning, "twpca" if per_category else "auto", jobs=jobs)
    with console.feedback() as feedback:
        if per_category:
            from rpca_cli.workflows.categories import learn_per_category

            summary = learn_per_category(job, feedback)
            examples = counted(sum(summary["categories"].values()), "example")
            listed = ", ".join(f"{name} ({count})" for name, count in summary["categories"].items())
            learnt = f"{counted(len(summary['categories']), 'category', 'categories')} from {examples}"
        else:
            from rpca_cli.workflows.learn import learn as learn_one

            summary = learn_one(job, feedback)
            listed, source = "", counted(summary["frames"], "frame")
            learnt = f"{summary['method']} at rank {summary['rank']} from {source}"
    console.summarise(
        summary,
        f"Learnt {learnt} in {summary['seconds']:.1f} s",
        *filter(None, [listed, convergence(summary).capitalize()]),
        f"Saved in {output}",
    )
