"""Telling the objects that have stopped moving from those that move or are new."""

from collections.abc import Sequence
from typing import NamedTuple

from rpca_cli.core.sequence.boxes import Box, shared_area
from rpca_cli.core.sequence.thumbnails import change_within

PARKED_SECONDS = 900.0
_MOST_BOXES = 16
# Intersection over union. A first match may be another animal on the same spot, so it must be closer.
_NEAR_PLACE, _SAME_PLACE, _SAME_PLACE_AT_FIRST = 0.3, 0.7, 0.9
# A parked thing breaks up as the model learns it, and is missed now and then.
_SHARE_INSIDE = 0.8
_MOST_MISSES = 3
# A thing that leaves changes at least this share of its box.
_SHARE_LEFT = 0.25
# A thing that was seen standing for a minute is taken to have stayed while the camera slept for a night.
_STANDING_SECONDS, _NIGHT_SECONDS = 60.0, 18 * 3600.0


class Place(NamedTuple):
    """Where an object was first seen, and for how many seconds. The box stays put, so that drift adds up."""

    box: Box
    watched: float = 0.0
    sightings: int = 1
    misses: int = 0

    @property
    def is_parked(self) -> bool:
        return self.watched >= PARKED_SECONDS

    def overlap(self, box: Box) -> float:
        """Intersection over union; 1 for a piece of a parked thing."""
        shared, area = shared_area(self.box, box), box[2] * box[3]
        if self.is_parked and shared >= _SHARE_INSIDE * area:
            return 1.0
        return shared / (area + self.box[2] * self.box[3] - shared or 1)

    def lies_within(self, box: Box) -> bool:
        return shared_area(self.box, box) >= _SHARE_INSIDE * self.box[2] * self.box[3]


class ParkingPlaces(NamedTuple):
    """The things in view after a frame. `moves` and `shows_parked` are about that frame's objects."""

    places: Sequence[Place] = ()
    thumbnail: bytes = b""
    moves: bool = False
    shows_parked: bool = False

    def after_pause(self, seconds: float, gap: float) -> "ParkingPlaces":
        if not self.places:
            return self
        if seconds <= max(gap, PARKED_SECONDS):
            return ParkingPlaces(
                [Place(box, watched + seconds, *rest) for box, watched, *rest in self.places], *self[1:]
            )
        stayed = [
            one for one in self.places if one.watched >= _STANDING_SECONDS and seconds <= _NIGHT_SECONDS
        ]
        return ParkingPlaces(stayed)

    def after_frame(self, boxes: Sequence[Box], thumbnail: bytes) -> "ParkingPlaces":
        if not (boxes or self.places):
            return ParkingPlaces(moves=True)
        boxes = boxes if len(boxes) <= _MOST_BOXES else ()
        new, matched, moves, shows_parked = [], dict[int, Place](), not boxes, False
        for box in boxes:
            overlap, at = max(
                ((one.overlap(box), at) for at, one in enumerate(self.places)), default=(0.0, 0)
            )
            # A still thing's box may grow and shrink while the picture stays the same.
            is_still = _NEAR_PLACE <= overlap < _SAME_PLACE and self.places[at].watched >= _STANDING_SECONDS
            if overlap < _SAME_PLACE and not (
                is_still and change_within(self.thumbnail, thumbnail, box).is_none
            ):
                new.append(Place(box))
                moves = True
                shows_parked |= any(one.is_parked and self._stays(one, box, thumbnail) for one in self.places)
                continue
            place = self.places[at]
            may_be_another = place.sightings == 1 and overlap < _SAME_PLACE_AT_FIRST
            watched = 0.0 if may_be_another and not place.is_parked else place.watched
            matched[at] = Place(place.box, watched, place.sightings + 1)
            shows_parked |= place.is_parked
            moves |= may_be_another
            moves |= place.is_parked and change_within(self.thumbnail, thumbnail, box).is_local
        kept = [
            matched.get(at) or one._replace(misses=one.misses + 1)
            for at, one in enumerate(self.places)
            if at in matched or (one.is_parked and one.sightings > 1 and one.misses < _MOST_MISSES)
        ]
        return ParkingPlaces(kept + new, thumbnail or self.thumbnail, moves, shows_parked)

    def _stays(self, place: Place, box: Box, thumbnail: bytes) -> bool:
        """Whether a thing is still there when a new box comes: within that box, or missed but in view."""
        change = change_within(self.thumbnail, thumbnail, place.box)
        return place.lies_within(box) or bool(change.cells and change.inside < _SHARE_LEFT)
