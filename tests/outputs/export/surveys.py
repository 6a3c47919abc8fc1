"""Helpers for the tests that work in the folder of the fixture `survey`."""

from pathlib import Path

from rpca_cli.results.catalogue import Label, Results, labels

NORTH = "north,2025-05-31 12:00,2025-06-30 12:00,51.5,4.25,Europe/Brussels,+1h"
SOUTH = "south,2025-05-31,2025-06-10,51.6,4.3,Europe/Brussels,"


def deployments(*rows, more=""):
    header = f"camera,start,end,latitude,longitude,timezone,clock_offset{more}"
    Path("deployments.csv").write_text("\n".join([header, *(rows or (NORTH, SOUTH))]))
    return "--deployments", "deployments.csv"


def relabel(folder, words):
    """`words` has a label, `person` or a kind for some of a camera's frames."""

    def label(word):
        if word in ("occupied", "empty", "unsure"):
            return Label(word)
        return Label(object_class=word) if word == "person" else Label(kinds=((word, 2),))

    with Results.open(Path(folder), live=True) as results:
        keys = {frame.frame: frame.key for frame in results.frames()}
        labels.store(results.catalogue, {keys[name]: label(word) for name, word in words.items()}, "test")


def files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file() and not path.name.startswith(".rpca"))
    return sorted(path.relative_to(folder).as_posix() for path in found)
