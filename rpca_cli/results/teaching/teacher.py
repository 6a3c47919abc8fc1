"""From labels to a lesson, and the line that says what it holds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from rpca_cli.results.teaching.examples import DescribedFrames, Example, Labelled, spread
from rpca_cli.results.teaching.lesson import Lesson
from rpca_cli.results.teaching.nuisances import Nuisances
from rpca_cli.results.teaching.second_opinion import SecondOpinion

_MOST_UNLABELLED = 200


def teach(examples: Iterable[Example], unlabelled: Iterable[bytes] = ()) -> Lesson:
    """Learn which frames to keep and to drop. The examples' order does not matter.

    `unlabelled` are descriptors of other frames. They stand in where there are too few `empty` labels.
    """
    given = [one for one in examples if one.label in ("occupied", "empty")]
    usable = sorted((one for one in given if one.descriptor), key=lambda one: one[:3])
    if not usable:
        return Lesson(
            "nothing learnt: "
            + ("the labelled frames were judged without features" if given else "no labels")
        )
    labelled, others = Labelled.of(usable), sorted(filter(None, unlabelled))
    sample = DescribedFrames.described_by(
        [others[index] for index in spread(np.arange(len(others)), _MOST_UNLABELLED)]
    )
    nuisances = Nuisances.learn(labelled)
    lesson = Lesson(
        "",
        nuisances if len(nuisances.tokens) else None,
        SecondOpinion.learn(labelled, sample),
    )
    return replace(
        lesson, account=f"from {_counted(len(labelled), 'label')}: {'; '.join(_said(lesson, labelled))}"
    )


def _said(lesson: Lesson, labelled: Labelled) -> Iterator[str]:
    probe = lesson.second_opinion
    missed, alarms = labelled.missed.sum(), labelled.false_alarms.sum()
    finds, drops = bool(probe and probe.finds_from < np.inf), bool(probe and probe.drops_below > -np.inf)
    silences = drops or bool(lesson.nuisances and lesson.nuisances.silence(labelled.frames).any())
    if finds:
        shown = (
            _counted(missed, "missed frame")
            if missed
            else _counted(labelled.occupied.sum(), "occupied frame")
        )
        yield f"looks for more like the {shown}"
    if silences:
        yield f"silences things like those in the {_counted(alarms, 'false alarm')}"
    if not finds and not silences:
        yield "the model's verdicts stand, as " + (
            "what was learnt did no better on labels that it had not seen"
            if missed + alarms
            else "they all agree"
        )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (int(count) != 1)}"
