"""The user's table of scientific names: `kind,scientificName`."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rpca_cli.core.errors import InputError
from rpca_cli.outputs.survey.dates import plain
from rpca_cli.tables.reading import read_table

_OTHER_HEADINGS = {
    **dict.fromkeys(("name", "common_name", "vernacular_name", "category", "species"), "kind"),
    **dict.fromkeys(("latin", "latin_name", "scientific", "taxon"), "scientificName"),
    "rank": "taxonRank",
}
_RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "subspecies")
# "Red deer" has this look too, but a Latin epithet nearly always has one of these endings.
_BINOMIAL = re.compile(r"[A-Z][a-z]+( [a-z]+(a|ae|i|is|us|um|es|or|ans|ens|yx))+")
_UNDETERMINED_LANGUAGE = "und"

Taxon = dict[str, str]
"""The cells of a row that are not blank."""


def read_taxa(path: Path) -> dict[str, Taxon]:
    """By kind. A row without a scientific name is passed over."""
    optional = "taxonRank", "taxonID", "language"
    table, taxa = read_table(path, ("kind", "scientificName"), optional, _OTHER_HEADINGS), dict[str, Taxon]()
    for row in table.rows:
        taxon = {column: " ".join(row.value(column).split()) for column in table.columns if row.value(column)}
        taxon |= {column: plain(taxon[column]) for column in ("taxonRank", "language") if column in taxon}
        if "taxonID" in taxon:
            taxon["taxonID"] = taxon["taxonID"].removesuffix(".0")  # A spreadsheet took it for a number.
        if "scientificName" not in taxon:
            continue
        if not (kind := taxon.pop("kind", "")):
            raise table.error(row.line, "it names no kind; fill in the name that your labels use")
        if taxon.get("taxonRank", "species") not in _RANKS:
            raise table.error(
                row.line, f"{row['taxonRank']!r} is not a rank; write one of {', '.join(_RANKS)}"
            )
        if not re.fullmatch("[a-z]{3}", taxon.get("language", _UNDETERMINED_LANGUAGE)):
            raise table.error(row.line, f"the language {row['language']!r} is not three letters, such as eng")
        if taxa.setdefault(plain(kind), taxon) != taxon:
            raise table.error(row.line, f"{kind!r} has another row already; keep one of them")
    if not taxa:
        raise InputError(f"{path} has no scientific names; give rows such as 'red fox,Vulpes vulpes'")
    return taxa


class Taxa:
    """Looks up the kinds of one export, and remembers which those were."""

    def __init__(self, listed: Mapping[str, Taxon]) -> None:
        self.listed, self._met = listed, dict[str, Taxon | None]()

    def find(self, kind: str) -> Taxon | None:
        """A kind that is itself a scientific name needs no row."""
        own = {"scientificName": kind} if _BINOMIAL.fullmatch(kind) else None
        return self.listed.get(plain(kind), own)

    def of(self, kind: str) -> Taxon | None:
        """As `find`, for a kind that the export then holds."""
        if kind and kind not in self._met:
            self._met[kind] = self.find(kind)
        return self._met.get(kind)

    def name_of(self, kind: str) -> str:
        """The kind stands in where it has no scientific name."""
        return (self.of(kind) or {}).get("scientificName", kind)

    def taxonomic(self) -> list[dict[str, Any]]:
        """For datapackage.json. Each has its kind as a vernacular name, since camtrapR needs one."""
        entries: dict[str, dict[str, Any]] = {}
        for kind in sorted(self._met):
            taxon = dict(self._met[kind] or {"scientificName": kind})
            names = {taxon.pop("language", _UNDETERMINED_LANGUAGE): kind}
            entries.setdefault(taxon["scientificName"], {**taxon, "vernacularNames": names})
        return list(entries.values())

    def notes(self) -> Iterable[str]:
        if lacking := ", ".join(sorted(kind for kind, taxon in self._met.items() if not taxon)):
            yield f"kinds without a scientific name: {lacking}; give --taxa a table of kind,scientificName"
