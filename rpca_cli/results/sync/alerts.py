"""The frames and events that the user has not yet heard of. They stay news until they have been printed."""

import os
from collections import Counter, deque
from collections.abc import Collection
from pathlib import Path
from sqlite3 import Row
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.records import ObjectClass, Verdict
from rpca_cli.core.sequence.cadence import DEFAULT_GAP
from rpca_cli.frames.naming import plain_name
from rpca_cli.results.catalogue import Catalogue, Results, StoredEvent
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store import pictures
from rpca_cli.results.store.documents import PRIVATE_FOLDER

_MOST_TOLD = 1000
_BEGUN, _ENDED = 1, 2
_ATTACHABLE = (".jpg", ".jpeg", ".png", ".gif", ".webp")
UNKNOWN_WORD = (
    "--alert-for {!r} matches nothing so far: no frame has that kind, and the classes are "
    + ", ".join(ObjectClass)
)


def unknown_words(catalogue: Catalogue, alert_for: Collection[str]) -> set[str]:
    """The words of --alert-for that are neither a class nor any frame's kind, such as `people`."""
    words = {word.strip().casefold() for word in alert_for} - set(ObjectClass)
    return words and words - {kind.casefold() for kind in queries.kinds(catalogue)}


def _merit(row: Row) -> tuple[float, float]:
    """The order by which an event's best frame is chosen."""
    return round(row["score"], 4), round(row["outlier_fraction"], 6)


class News:
    """A summary of the new frames, or with `of_batch` of those that `detect-outliers` judged last.

    Only the classes and kinds in `alert_for` raise an alert, unless it is empty. With `draws`, each event
    that is described comes with a picture.
    """

    def __init__(
        self, results: Results, alert_for: Collection[str], draws: bool, of_batch: bool = False
    ) -> None:
        self._results, self._draws, wanted = results, draws, {word.strip().casefold() for word in alert_for}
        self.counts, self.with_objects, self.alerting = Counter(dict.fromkeys(map(str, Verdict), 0)), 0, 0
        self._found: deque[int] = deque(maxlen=_MOST_TOLD)
        # Each event's best frame among those that alert, by its id.
        self._alerts: dict[int, Row | None] = {}
        for row in queries.news(results.catalogue, of_batch):
            self.counts[row["verdict"]] += 1
            if row["has_objects"] and row["event"]:
                self.with_objects += 1
                self._found.append(row["id"])
                best = self._alerts.setdefault(row["event"], None)
                names = {row["object_class"], row["kind"].casefold()} - {""}
                if not (wanted and names) or names & wanted:
                    self.alerting += 1
                    self._alerts[row["event"]] = max(best or row, row, key=_merit)
        self._events = sorted(
            filter(None, map(results.catalogue.event, self._alerts)), key=lambda event: event.number
        )
        self._told = {event.id: _BEGUN if event.is_open else _ENDED for event in self._events}

    def alerts(self, prefix: str = "") -> list[dict[str, Any]]:
        """The events with a frame that alerts. `prefix` is `camera/` in a survey."""
        return self._described([event for event in self._events if self._alerts[event.id]], prefix)

    def since_last_run(self, silence: float) -> dict[str, Any]:
        """What `update --json` prints under `new`. A `silence` of so many seconds may end an event."""
        gap = self._results.catalogue.notes.event_gap
        alerts = [event for event in self._events if self._alerts[event.id] and not event.has_alerted]
        under_way = {
            event.id: event for event in (*queries.unfinished_events(self._results.catalogue), *self._events)
        }
        ended = [
            event
            for event in under_way.values()
            if event.told != _ENDED and (not event.is_open or silence > max(gap or event.gap, DEFAULT_GAP))
        ]
        self._told |= {event.id: _ENDED for event in ended}
        return {
            "frames": self.counts.total(),
            "counts": dict(self.counts),
            "with_objects": self.with_objects,
            "found": [
                {"frame": row.frame, "name": row.name, "time": row.time, "objects": len(row.blobs)}
                | {"score": round(row.score, 4), "class": row.object_class, "kind": row.kind}
                for row in filter(None, map(self._results.catalogue.frame, self._found))
            ],
            "began": self._described([event for event in self._events if not event.told or event in alerts]),
            "ended": self._described(ended),
            "alerts": self._described(alerts),
        }

    def acknowledge(self) -> None:
        """Record that the user has now heard all of this."""
        queries.mark_told(self._results.catalogue, self._told, filter(self._alerts.get, self._alerts))

    def _described(self, events: list[StoredEvent], prefix: str = "") -> list[dict[str, Any]]:
        return [
            {
                "event": f"{prefix}{event.number}" if prefix else event.number,
                **{
                    key: getattr(event, key)
                    for key in ("start", "end", "frames", "kind", "start_offset", "end_offset")
                },
                "best_frame": prefix + event.best_frame,
                "score": round(event.score, 4),
                "class": event.object_class,
                "file": event.file and prefix + event.file,
                "picture": self._picture(event) if self._draws else None,
            }
            for event in events[-_MOST_TOLD:]
        ]

    def _picture(self, event: StoredEvent) -> str | None:
        """A file that a mail can attach. A copy is preferred, since the camera may overwrite the original."""
        row = self._results.catalogue.frame(
            best["id"] if (best := self._alerts.get(event.id)) else event.best
        )
        if not row or not (refs := [ref for ref, is_same in self._results.find(row) if is_same is not False]):
            return None
        may_be_overwritten = refs[-1] == self._results.original(row) and row.name != plain_name(refs[-1])
        if (
            refs[-1].index is None
            and Path(refs[-1].path).suffix.lower() in _ATTACHABLE
            and not may_be_overwritten
        ):
            return refs[-1].path
        path = self._results.folder.absolute() / PRIVATE_FOLDER / "pictures" / f"{row.id}.jpg"
        if not path.exists():
            frame = self._results.reader.read(refs[-1]).observation
            if frame is None or frame.pixels.ndim == 1:
                return None
            for old in sorted(path.parent.glob("*.jpg"), key=os.path.getmtime)[: -2 * _MOST_TOLD]:
                disk.discard(old)
            disk.write(path, pictures.encode_jpeg(pictures.viewable(frame.pixels)))
        return str(path)
