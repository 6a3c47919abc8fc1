"""Whether an object has stopped moving, and for how long."""

from dataclasses import dataclass

from rpca_cli.core.sequence.boxes import Box, overlap, share_inside
from rpca_cli.core.sequence.thumbnails import change_within

PARKED_SECONDS = 900.0
# Intersection over union. A first match may be another animal on the same spot, so it must be closer.
_NEAR_PLACE, _SAME_PLACE, _SAME_PLACE_AT_FIRST = 0.3, 0.7, 0.9
# A parked thing breaks up as the model learns it, and is missed now and then.
_SHARE_INSIDE = 0.8
_MOST_MISSES = 3
# A thing that leaves changes at least this share of its box.
_SHARE_LEFT = 0.25
# A thing that was seen standing for a minute is taken to have stayed while the camera slept for a night.
_STANDING_SECONDS, _NIGHT_SECONDS = 60.0, 18 * 3600.0

Thumbnails = tuple[bytes, bytes]
"""Of the last frame with objects, and of this one."""


@dataclass(slots=True)
class Place:
    """Where an object stands, and for how many seconds. The box stays put, so that a slow drift adds up."""

    box: Box
    watched: float = 0.0
    sightings: int = 1
    misses: int = 0

    @property
    def is_parked(self) -> bool:
        return self.watched >= PARKED_SECONDS

    @property
    def is_taken(self) -> bool:
        """Whether the object was there in the last frame, or is parked and was only missed."""
        return not self.misses or (self.is_parked and self.sightings > 1 and self.misses <= _MOST_MISSES)

    def outlasts(self, pause: float, gap: float) -> bool:
        """Let so many seconds pass without a frame. Returns whether the object may still be there."""
        if pause <= max(gap, PARKED_SECONDS):
            self.watched += pause
            return True
        return self.watched >= _STANDING_SECONDS and pause <= _NIGHT_SECONDS

    def fit(self, box: Box, thumbnails: Thumbnails) -> float:
        """From 0 to 1, how well a box fits. It is 0 if the box is of something that has moved."""
        if self.is_parked and share_inside(box, self.box) >= _SHARE_INSIDE:
            return 1.0
        if (shared := overlap(self.box, box)) >= _SAME_PLACE:
            return shared
        # A still thing's box may grow and shrink while the picture stays the same.
        is_near = shared >= _NEAR_PLACE and self.watched >= _STANDING_SECONDS
        return shared if is_near and change_within(*thumbnails, box).is_none else 0.0

    def confirm(self, box: Box, thumbnails: Thumbnails) -> bool:
        """Count a sighting in a box that fits this place. Returns whether it may be of another object."""
        self.sightings, self.misses = self.sightings + 1, 0
        if self.is_parked:
            return change_within(*thumbnails, box).is_local or self._may_be_another(box)
        if may_be_another := self._may_be_another(box):
            self.watched = 0.0
        return may_be_another

    def _may_be_another(self, box: Box) -> bool:
        is_piece = self.is_parked and share_inside(box, self.box) >= _SHARE_INSIDE
        return self.sightings == 2 and not is_piece and overlap(self.box, box) < _SAME_PLACE_AT_FIRST

    def stays_despite(self, box: Box, thumbnails: Thumbnails) -> bool:
        """Whether the thing is still there when a new box comes: within that box, or missed but in view."""
        change = change_within(*thumbnails, self.box)
        is_within = share_inside(self.box, box) >= _SHARE_INSIDE
        return is_within or bool(change.cells and change.inside < _SHARE_LEFT)
