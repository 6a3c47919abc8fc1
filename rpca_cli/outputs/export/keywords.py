"""Keywords as photo managers and camtrapR keep them: XMP and IPTC, flat and hierarchical."""

import mmap
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import ObjectClass
from rpca_cli.outputs.export.labels import Labelled
from rpca_cli.outputs.export.request import Cameras
from rpca_cli.outputs.survey.records import Encounter
from rpca_cli.results.catalogue import Label, StoredFrame, survey_queries
from rpca_cli.results.catalogue.label_rows import SEPARATOR

Keyword = tuple[str, ...]
"""Its levels from the top down, such as ("Species", "fox"). A flat keyword has one."""

_FLAT, _LIGHTROOM, _DIGIKAM = "Xmp.dc.subject", "Xmp.lr.hierarchicalSubject", "Xmp.digiKam.TagsList"
_IPTC = "Iptc.Application2.Keywords"
_SEPARATORS = {_LIGHTROOM: "|", _DIGIKAM: "/", _FLAT: "|", _IPTC: "|"}
_OF_KINDS, _OF_COUNTS = ("species", "kind", "taxon"), ("count", "number", "abundance")
# What stands under these is never a kind. The last two are the detector's, and so no label.
_OF_COLUMNS = ("sex", "age", "lifestage", "life stage", "behavior", "behaviour", "individual", "notes")
_OF_GUESSES = ("guess", "detected")
_LABELS = {
    **dict.fromkeys(("empty", "blank", "nothing", "none"), Label("empty")),
    **dict.fromkeys(("unsure", "unknown"), Label("unsure")),
    **{str(name): Label("occupied", str(name)) for name in ObjectClass},
}


def tagged_frames(cameras: Cameras) -> Iterator[Labelled]:
    """The label that each file's keywords make. A video's goes to the best frame of each of its events."""
    exiv2, gone = _library(), 0
    for prefix, results in cameras:
        for file in survey_queries.files(results.catalogue, cameras.progress):
            frames, ref = _best_frames(file.frames), results.locate(file.first)
            gone += not ref and not file.first.fault
            label = label_of(
                [one for path in _carriers(ref.path) for one in _read(exiv2, path)] if ref else []
            )
            if label != Label():
                yield from ((prefix, frame, label) for frame in frames)
    if gone:
        cameras.warn(f"files whose keywords were not read, because they are gone or changed: {gone}")


def label_of(keywords: Sequence[Keyword]) -> Label:
    """Keywords under `Species` are the kinds. Without those, so is any that is no count, column or guess."""
    nested = [keyword for keyword in keywords if len(keyword) > 1]
    levels = {level.casefold() for keyword in nested for level in keyword}
    leaves = [one for one in dict.fromkeys(nested) if not any(one == other[:-1] for other in nested)]
    flat = [one for one in dict.fromkeys(keywords) if len(one) == 1 and one[0].casefold() not in levels]
    has_species = any(one[0].casefold() in _OF_KINDS for one in leaves)
    names, counts, columns = list[str](), dict[str, int](), dict[str, list[Keyword]]()
    for keyword in (*leaves, *flat):
        group, leaf = keyword[0].casefold() if len(keyword) > 1 else "", keyword[-1]
        if group in _OF_COUNTS and leaf.isdecimal():
            counts["".join(keyword[1:-1])] = int(leaf)
        elif group in _OF_KINDS or not (has_species or group in (*_OF_COUNTS, *_OF_COLUMNS, *_OF_GUESSES)):
            names.append(leaf.replace(";", ","))
        elif group not in _OF_GUESSES:
            columns.setdefault(keyword[0] if group not in ("", *_OF_COUNTS) else "keywords", []).append(
                keyword
            )
    words = [_LABELS[name.casefold()] for name in names if name.casefold() in _LABELS]
    kinds = list(
        {name.casefold(): name for name in reversed(names) if name.casefold() not in _LABELS}.values()
    )
    label = max(
        words, key=lambda one: (one.object_class == "person", one.label == "occupied"), default=Label()
    )
    if kinds or (counts and label.label != "empty"):
        alone = counts.get("") if len(kinds) < 2 else None
        counted = tuple((kind, counts.get(kind, alone)) for kind in kinds[::-1] or [""])
        label = Label("occupied", label.object_class, counted)
    return label._replace(columns={key: _cell(found, names) for key, found in columns.items()} or None)


def _cell(keywords: Sequence[Keyword], names: Sequence[str]) -> str | dict[str, str]:
    """A column's text. It is by kind if a keyword names one, as `Sex|fox|male` does."""
    known = {name.casefold(): name for name in reversed(names)}
    owned = [(known.get("".join(one[1:-1]).casefold()), one[-1]) for one in keywords]

    def text(kind: str | None) -> str:
        return SEPARATOR.join(leaf for owner, leaf in owned if owner in (None, kind))

    if not any(owner for owner, _ in owned):
        return text(None)
    return {kind: text(kind) for kind in known.values() if text(kind)}


def sidecar(encounters: Sequence[Encounter]) -> bytes:
    """The XMP for a file that shows these. A guess is no flat keyword, where it would pass for a label."""
    exiv2, flat, nested = _library(), list[str](), list[Keyword]()
    for encounter in encounters:
        naming, (count, source) = encounter.naming, encounter.individuals
        of_kind = (naming.name,) * (len(encounters) > 1)
        if naming.source == "label":
            flat.append(naming.name)
            nested.append(("Species", naming.name))
        else:
            nested.append(("Guess" if naming.kind else "Detected", naming.name))
        nested += [("Guess", guess) for guess in sorted(encounter.guesses)]
        if count:
            nested.append(
                ("Count", *of_kind, str(count))
                if source == "label"
                else ("Detected", "Count", *of_kind, str(count))
            )
        nested += [(heading, *of_kind, cell) for heading, cell in encounter.cells.items()]
    image = exiv2.ImageFactory.create(exiv2.ImageType.xmp)
    lists = {_FLAT: flat}
    for key in _LIGHTROOM, _DIGIKAM:
        lists[key] = [
            _SEPARATORS[key].join(level.replace(_SEPARATORS[key], " ") for level in one) for one in nested
        ]
    for key, words in lists.items():
        array = exiv2.TypeId.xmpSeq if key == _DIGIKAM else exiv2.TypeId.xmpBag
        if words:
            image.xmpData()[key] = exiv2.XmpArrayValue(list(dict.fromkeys(words)), array)
    image.writeMetadata()
    return bytes(image.data())


def _best_frames(frames: Iterable[StoredFrame]) -> list[StoredFrame]:
    best: dict[int | None, StoredFrame] = {}
    for frame in frames:
        best[frame.event_id] = max(best.get(frame.event_id, frame), frame, key=lambda one: one.score)
    return [frame for event, frame in best.items() if event or len(best) == 1]


def _carriers(path: str) -> list[Path]:
    """The file, and its sidecar as digiKam names it and as Lightroom does."""
    stems = path, os.path.splitext(path)[0]  # noqa: PTH122
    sidecars = (Path(stem + suffix) for stem in stems for suffix in (".xmp", ".XMP"))
    return [Path(path), *filter(Path.is_file, sidecars)]


def _read(exiv2: ModuleType, path: Path) -> list[Keyword]:
    """The list is empty if the file's format holds no keywords, or they are damaged."""
    found = list[Keyword]()
    with suppress(exiv2.Exiv2Error, OSError, ValueError), path.open("rb") as file:
        image = exiv2.ImageFactory.open(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        image.readMetadata()
        texts = [
            (one.key(), text) for one in image.xmpData() if one.key() in _SEPARATORS for text in _texts(one)
        ]
        # IPTC cuts long keywords short and seldom states its code page, so it counts only where XMP has none.
        texts = texts or [
            (_IPTC, _iptc_text(one.toString())) for one in image.iptcData() if one.key() == _IPTC
        ]
        found = [tuple(filter(None, map(str.strip, text.split(_SEPARATORS[key])))) for key, text in texts]
    return list(filter(None, found))


def _texts(datum: Any) -> list[str]:
    return list(datum.value()) if datum.typeName() in ("XmpBag", "XmpSeq") else [datum.toString()]


def _iptc_text(text: str) -> str:
    """Exiv2 gives bytes that are not UTF-8 as surrogates. They are nearly always Latin-1."""
    return re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), text)


def _library() -> ModuleType:
    try:
        import exiv2
    except ImportError:
        raise UsageError("keywords need a package that this system lacks: pip install exiv2") from None
    exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)
    return exiv2
