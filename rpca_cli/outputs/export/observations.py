"""Camtrap DP's observations: what a frame shows, in the standard's words, and who or what said so."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from rpca_cli.core.records import ObjectClass, Verdict
from rpca_cli.outputs.export.taxa import Taxa
from rpca_cli.outputs.survey.naming import Naming
from rpca_cli.outputs.survey.records import Encounter
from rpca_cli.results.catalogue import StoredFrame
from rpca_cli.tables.writing import Cell

_TYPES = {
    "animal": "animal",
    "person": "human",
    "vehicle": "vehicle",
    "blank": "blank",
    "fault": "unclassified",
}
# The standard's field for each heading that users give it, and the values that it allows, if it lists any.
_FIELDS_OF_HEADINGS = {
    "sex": "sex",
    **dict.fromkeys(("lifestage", "age", "ageclass"), "lifeStage"),
    **dict.fromkeys(("behavior", "behaviour"), "behavior"),
    **dict.fromkeys(("individual", "individualid"), "individualID"),
    **dict.fromkeys(("note", "notes", "comment", "comments", "remarks"), "observationComments"),
}
_ALLOWED = {"sex": ("female", "male"), "lifeStage": ("adult", "subadult", "juvenile")}


def naming_of_nothing(frame: StoredFrame) -> Naming:
    """For a frame that is a sighting of nothing. Its class is `blank`, `fault`, or else not known."""
    source = "label" if frame.label else "class"
    if frame.verdict == Verdict.EMPTY:
        return Naming("", "blank", source, 1 - frame.score)
    return Naming("", "fault" if frame.fault else "", source)


def observation_cells(
    encounter: Encounter, taxa: Taxa, tags: dict[str, str], user: str, machine: str
) -> dict[str, Cell]:
    """What was seen and who says so. A person's kind and notes may name them, and so are left out."""
    naming, (count, count_source) = encounter.naming, encounter.individuals
    cells: dict[str, Cell] = {"observationType": _TYPES.get(naming.object_class, "unknown"), "count": count}
    tags = {**tags, "count_source": count_source}
    if naming.object_class == ObjectClass.ANIMAL:
        cells["scientificName"] = taxa.name_of(naming.kind)
        tags |= {"kind": naming.kind, "kind_source": naming.kind and naming.source, "guess": encounter.guess}
    for heading, cell in encounter.cells.items() if naming.object_class != ObjectClass.PERSON else ():
        field = _FIELDS_OF_HEADINGS.get(re.sub(r"[\W_]", "", heading).casefold(), "")
        if field in _ALLOWED and cell.casefold() in _ALLOWED[field]:
            cells[field] = cell.casefold()
        elif field and field not in _ALLOWED and field not in cells:
            cells[field] = cell
        else:
            tags[f"your_{heading}" if heading in tags else heading] = cell
    pairs = ((re.sub("[|:]", " ", key), re.sub("[|]", "/", value)) for key, value in tags.items() if value)
    cells["observationTags"] = "|".join(map(":".join, pairs))
    if naming.source == "label":
        by = {"classificationMethod": "human", "classifiedBy": user}
        return {**cells, **by, "classificationTimestamp": encounter.labelled_at}
    probability = f"{min(naming.confidence, 1):.4f}" if naming.confidence > 0 else None
    by = {"classificationMethod": "machine", "classifiedBy": machine}
    return {**cells, **by, "classificationProbability": probability}


@dataclass
class Consent:
    """Whether a file may be public, gathered from its frames. No guess makes one so.

    The user must have said that it shows animals or nothing, and there must be no sign of a person. In a
    video whose animals they have named, the frames between the visits need no label.
    """

    is_refused: bool = False
    is_all_labelled: bool = True
    has_named_animal: bool = False

    def add(self, frame: StoredFrame, namings: Iterable[Naming], may_show_a_person: bool) -> None:
        is_other = any((one.object_class, one.source) != (ObjectClass.ANIMAL, "label") for one in namings)
        self.is_refused |= may_show_a_person or is_other
        self.is_all_labelled &= frame.label in ("empty", "occupied")
        self.has_named_animal |= frame.label == "occupied"

    @property
    def is_public(self) -> bool:
        return not self.is_refused and (self.is_all_labelled or self.has_named_animal)
