"""One camera under review: the answers to what its page asks, as scripts/served.js takes them."""

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import ObjectClass
from rpca_cli.outputs.report.camera import CameraReport
from rpca_cli.outputs.report.table import label_of, table_of
from rpca_cli.outputs.review.card import Card, CopyCheck
from rpca_cli.outputs.review.queue import queue
from rpca_cli.results.catalogue import Label, Results, labels, review_queries
from rpca_cli.results.catalogue.label_rows import NO_LABEL
from rpca_cli.results.catalogue.review_queries import ShownFrame
from rpca_cli.results.verify import sample

_NEIGHBOURS = 3
_QUEUE_ITEMS = 24
# A long event in a video has thousands.
_QUEUE_FRAMES = 2000
_SAMPLE_AHEAD = 10
_MOST_NAMED = 10
_READING_SECONDS = 0.5
_LONGEST_KIND = 100
_MOST_COUNT = 9999
_GONE = "That frame is no longer in the results; reload the page."

Answer = dict[str, Any]


class Desk:
    def __init__(self, results: Results, name: str) -> None:
        self.camera = CameraReport(results, name, is_passed_on=False)
        self.catalogue = self.camera.catalogue
        self._checking, self._compared = threading.Lock(), set[object]()
        self._check: CopyCheck | None = None

    def state(self, since: int | None = None) -> Answer:
        """`version` rises with any change, and `revision` with the labels; those after `since` are listed."""
        with self.catalogue.reading():
            counts = self.catalogue.counts()
            changed = [] if since is None else review_queries.labelled_since(self.catalogue, since)
            return {
                "version": self.catalogue.note("revision", 0),
                "revision": review_queries.revision(self.catalogue),
                "labels": [(frame.id, label_of(frame.given)) for frame in changed],
                "frames": counts.frames,
                "events": counts.events,
            }

    def kinds(self) -> list[str]:
        """In the order of their first use. One that is taken back keeps its place, and so its key."""
        return labels.known_kinds(self.catalogue)

    def table(self) -> Answer:
        revision = review_queries.revision(self.catalogue)
        return table_of(self.camera, list(review_queries.every_frame(self.catalogue)), revision)

    def around(self, id: int) -> Answer:
        """A frame with its whole event, and the neighbours of both."""
        with self.catalogue.reading():
            if (frame := review_queries.shown_frame(self.catalogue, id)) is None:
                raise UsageError(_GONE)
            span = self._span(frame)
            earlier = review_queries.before(self.catalogue, span[0].id, _NEIGHBOURS)
            later = review_queries.after(self.catalogue, span[-1].id, _NEIGHBOURS)
            return self._table(frame, [*reversed(earlier), *span, *later])

    def queue(self) -> Answer:
        items, frames = [], 0
        with self.catalogue.reading():
            ranked = queue(self.catalogue, _QUEUE_ITEMS + 1)
            for _, why, frame in ranked[:_QUEUE_ITEMS]:
                span = self._span(frame)
                items.append({"table": self._table(frame, span), "best": frame.id, "why": why})
                if (frames := frames + len(span)) > _QUEUE_FRAMES:
                    break
        return {"items": items, "hasMore": len(ranked) > len(items)}

    def _span(self, frame: ShownFrame) -> list[ShownFrame]:
        return review_queries.event_span(self.catalogue, frame.event) if frame.event else [frame]

    def _table(self, frame: ShownFrame, frames: Sequence[ShownFrame]) -> Answer:
        return table_of(self.camera, frames, review_queries.revision(self.catalogue), {frame.event})

    def save(self, changes: Sequence[Mapping[str, Any]]) -> Answer:
        """Each change holds only if the frame still has the label `from`, so that no tab undoes another's."""
        taken, refused = {}, []
        with self.catalogue.writing():
            for change in changes:
                frame, label = review_queries.shown_frame(self.catalogue, change["id"]), _parsed(change["to"])
                if frame is None or frame.key != change["content"]:
                    raise UsageError(_GONE)
                if (label_of(frame.given) or {}) in (_stated(change["from"]), label_of(label) or {}):
                    taken[frame.key] = label
                else:
                    refused.append((frame.id, label_of(frame.given)))
            if taken:
                labels.store(self.catalogue, taken, "review")
            return {"refused": refused, "revision": review_queries.revision(self.catalogue)}

    @cached_property
    def _card(self) -> Card:
        return Card(self.camera.results)

    def refresh(self) -> None:
        """Take in a later run's inputs and model, new deployments, and what is on the card now."""
        results = Results(self.camera.results.folder, self.catalogue)
        self.camera = CameraReport(results, self.camera.name, is_passed_on=False)
        vars(self).pop("_card", None)

    def draw(self, anew: bool) -> None:
        sample.draw(self.catalogue, self._card.files.keys(), anew)

    def sample(self) -> Answer:
        found = sample.standing(self.catalogue, self._card.files.keys())._asdict()
        waiting = found.pop("waiting")
        frames = filter(
            None, (review_queries.shown_frame(self.catalogue, id) for id in waiting[:_SAMPLE_AHEAD])
        )
        tables = [table_of(self.camera, [frame], events=set()) for frame in frames]
        return found | {
            "goals": [goal._asdict() for goal in found["goals"]],
            "tables": tables,
            "hasMore": len(waiting) > _SAMPLE_AHEAD,
            "isThere": self._card.is_there,
            "inputs": self._card.results.inputs,
        }

    def copies(self, restart: bool) -> Answer:
        with self._checking:
            if restart or self._check is None:
                self._check = CopyCheck(self._card, self._compared)
            check, card = self._check, self._card
            check.advance(_READING_SECONDS)
            return {
                "kept": check.kept,
                "unchecked": len(check.unchecked),
                "lacking": len(check.lacking),
                "lackingNames": check.lacking[:_MOST_NAMED],
                "unjudged": len(card.unjudged),
                "unjudgedNames": card.unjudged[:_MOST_NAMED],
            }


def _stated(given: Mapping[str, Any]) -> Mapping[str, Any]:
    return given if given["label"] else {}


def _parsed(given: Mapping[str, Any]) -> Label:
    kind, count = " ".join(given["kind"].split()), given["count"]
    label = Label(given["label"], given["objectClass"], ((kind, count),) if kind or count else ())
    if label.label not in ("", "occupied", "empty", "unsure") or label.object_class not in ("", *ObjectClass):
        raise UsageError("That is not a label.")
    if len(kind) > _LONGEST_KIND or not kind.isprintable():
        raise UsageError(f"A kind is up to {_LONGEST_KIND} printable characters.")
    if count is not None and not (type(count) is int and 0 < count <= _MOST_COUNT):
        raise UsageError(f"A count is a whole number from 1 to {_MOST_COUNT}.")
    return label if label.label == "occupied" else NO_LABEL._replace(label=label.label, columns=None)
