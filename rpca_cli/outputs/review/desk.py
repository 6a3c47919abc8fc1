"""One camera under review: the answers to what its page asks, as the scripts take them."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import ObjectClass
from rpca_cli.outputs.report.camera import CameraReport
from rpca_cli.outputs.report.proposals import progress_of
from rpca_cli.outputs.report.table import label_of, table_of
from rpca_cli.outputs.review.crops import groups_to_confirm, page_of
from rpca_cli.outputs.review.queue import queue
from rpca_cli.outputs.review.wiping import CardReading
from rpca_cli.results.catalogue import Label, Results, clicks, labels, review_queries
from rpca_cli.results.catalogue.review_queries import ShownFrame
from rpca_cli.results.verify import sample

_NEIGHBOURS = 3
_QUEUE_ITEMS = 24
# A long event in a video has thousands.
_FRAMES_ON_A_PAGE = 2000
_SAMPLE_AHEAD = 10
_LONGEST_KIND = 100
_MOST_COUNT = 9999

Answer = dict[str, Any]


class Desk:
    def __init__(self, results: Results, name: str) -> None:
        self.camera = CameraReport(results, name, is_passed_on=False)
        self.catalogue = self.camera.catalogue
        self._reading, self._is_due = CardReading(results, set()), True
        self._one_reading = threading.Lock()
        self._progress: tuple[int, Mapping[str, int]] = -1, {}

    def refresh(self) -> None:
        """Take in a later run's inputs and model, and new deployments."""
        results = Results(self.camera.results.folder, self.catalogue)
        self.camera = CameraReport(results, self.camera.name, is_passed_on=False)

    def close(self) -> None:
        self._reading.stop()

    def state(self, since: int | None = None) -> Answer:
        """`version` rises with any change, and `revision` with the labels.

        A page that polls is also told the labels after the revision `since`, and the `progress`.
        """
        with self.catalogue.reading():
            counts, version = self.catalogue.counts(), self.catalogue.notes.revision
            changed = [] if since is None else review_queries.labelled_since(self.catalogue, since)
            if since is not None and self._progress[0] != version:
                self._progress = version, progress_of(self.catalogue)
            return {
                "version": version,
                "revision": review_queries.revision(self.catalogue),
                "labels": [(frame.id, label_of(frame.given)) for frame in changed],
                "frames": counts.frames,
                "events": counts.events,
                "progress": self._progress[1],
            }

    def table(self) -> Answer:
        revision = review_queries.revision(self.catalogue)
        return table_of(self.camera, list(review_queries.every_frame(self.catalogue)), revision)

    def around(self, id: int) -> Answer:
        """A frame with its whole event, and the neighbours of both."""
        with self.catalogue.reading():
            span = self._span(frame := self._frame(id))
            earlier = review_queries.before(self.catalogue, span[0].id, _NEIGHBOURS)
            later = review_queries.after(self.catalogue, span[-1].id, _NEIGHBOURS)
            return self._table(frame, [*reversed(earlier), *span, *later])

    def queue(self, listed: Sequence[int]) -> Answer:
        """It also says which of the frames that the page has `listed` are now silenced."""
        with self.catalogue.reading():
            ranked = queue(self.catalogue, _QUEUE_ITEMS + 1)
            tables = self._tables([item.frame for item in ranked[:_QUEUE_ITEMS]])
            frames = filter(None, (review_queries.shown_frame(self.catalogue, id) for id in listed))
            silenced = [frame.id for frame in frames if frame.is_silenced]
        items = [
            {"table": table, "best": item.frame.id, "why": item.why}
            for item, table in zip(ranked, tables, strict=False)
        ]
        return {"items": items, "hasMore": len(ranked) > len(items), "silenced": silenced}

    def crops(
        self, size: int, skipped: int, aside: Sequence[Sequence[Any]], group: str | None = None
    ) -> Answer:
        """A page of a group's events, after the `skipped` ones. If that group is finished, of the largest."""
        with self.catalogue.reading():
            groups = groups_to_confirm(self.catalogue, {(id, name) for id, name in aside})
            if group is None or skipped >= len(groups.get(group, ())):
                group, skipped = next(iter(groups), ""), 0
            page = page_of(groups, group, skipped, size)
            tables = self._tables([best for _, best in page])
        sizes = [(name, len(events)) for name, events in groups.items()]
        shown = [{"table": table, "group": name} for (name, _), table in zip(page, tables, strict=False)]
        return {"groups": sizes, "group": group, "skipped": skipped, "crops": shown}

    def save(self, changes: Sequence[Mapping[str, Any]]) -> Answer:
        """Each change holds only if the frame still has the label `from`, so that no tab undoes another's."""
        taken, refused = {}, []
        with self.catalogue.writing():
            for change in changes:
                frame, label = self._frame(change["id"], change["content"]), _parsed(change["to"])
                if label_of(frame.given) in (
                    change["from"] if change["from"]["label"] else None,
                    label_of(label),
                ):
                    taken[frame.key] = label
                else:
                    refused.append((frame.id, label_of(frame.given)))
            if taken:
                labels.store(self.catalogue, taken, "review")
            return {"refused": refused, "revision": review_queries.revision(self.catalogue)}

    def marks(self, id: int) -> Answer:
        """The user's clicks on a frame, and all of its boxes. A table has only the largest."""
        frame = self._frame(id)
        boxes = [(box.x, box.y, box.width, box.height) for box in frame.blobs if frame.judged != "empty"]
        return {"marks": clicks.clicks_of(self.catalogue, frame.key), "markable": boxes}

    def mark(self, id: int, content: str, marks: Sequence[Sequence[Any]]) -> None:
        given = [(int(x), int(y), bool(is_object)) for x, y, is_object in marks]
        clicks.store_clicks(self.catalogue, self._frame(id, content).key, given)

    def card(self, is_learning: bool, rereads: bool = False, draws: str = "") -> Answer:
        """The card is read again if the page `rereads` it, or if it has changed.

        With `draws`, a sample of empty frames is drawn if there is none, or in any case if it is "anew".
        """
        with self._one_reading:
            self._is_due = self._is_due or rereads or self._reading.is_outdated()
            # The copies that the latest labels ask for are made first.
            if self._is_due and not is_learning:
                self.close()
                self.refresh()
                self._reading, self._is_due = CardReading(self.camera.results, self._reading.files), False
                self._reading.start()
            reading, waiting = self._reading, {"lookedAt": None, "progress": (0, 0)} if self._is_due else {}
        if draws:
            sample.draw(self.catalogue, reading.files, anew=draws == "anew")
        return reading.answer() | waiting | {"sample": self._sample(reading)}

    def _sample(self, reading: CardReading) -> Answer:
        found = sample.standing(self.catalogue, reading.files)._asdict()
        waiting = found.pop("waiting")
        frames = filter(
            None, (review_queries.shown_frame(self.catalogue, id) for id in waiting[:_SAMPLE_AHEAD])
        )
        return found | {
            "goals": [goal._asdict() for goal in found["goals"]],
            "tables": [table_of(self.camera, [frame], events=set()) for frame in frames],
            "hasMore": len(waiting) > _SAMPLE_AHEAD,
        }

    def _frame(self, id: int, key: str | None = None) -> ShownFrame:
        frame = review_queries.shown_frame(self.catalogue, id)
        if frame is None or key not in (None, frame.key):
            raise UsageError("That frame is no longer in the results; reload the page.")
        return frame

    def _span(self, frame: ShownFrame) -> list[ShownFrame]:
        return review_queries.event_span(self.catalogue, frame.event) if frame.event else [frame]

    def _table(self, frame: ShownFrame, frames: Sequence[ShownFrame]) -> Answer:
        return table_of(self.camera, frames, review_queries.revision(self.catalogue), {frame.event})

    def _tables(self, frames: Sequence[ShownFrame]) -> list[Answer]:
        """A table for each frame with its event. The list is cut short once a page's frames are too many."""
        tables, room = [], _FRAMES_ON_A_PAGE
        for frame in frames:
            tables.append(self._table(frame, span := self._span(frame)))
            if (room := room - len(span)) < 0:
                break
        return tables


def kind_from(typed: str) -> str:
    kind = " ".join(typed.split())
    if len(kind) > _LONGEST_KIND or not kind.isprintable() or ";" in kind:
        raise UsageError(f"A kind is up to {_LONGEST_KIND} printable characters, without a semicolon.")
    return kind


def _parsed(given: Mapping[str, Any]) -> Label:
    kinds = tuple((kind_from(kind), count) for kind, count in given["kinds"])
    label = Label(given["label"], given["objectClass"], kinds, bool(given["nobody"]))
    if label.label not in ("", "occupied", "empty", "unsure") or label.object_class not in ("", *ObjectClass):
        raise UsageError("That is not a label.")
    if not all(count is None or (type(count) is int and 0 < count <= _MOST_COUNT) for _, count in kinds):
        raise UsageError(f"A count is a whole number from 1 to {_MOST_COUNT}.")
    return label if label.label == "occupied" else Label(label.label, "", (), label.nobody)
