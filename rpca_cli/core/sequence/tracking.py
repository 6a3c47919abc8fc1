"""Following objects from frame to frame, by their boxes alone. Boxes are in shares of the frame.

Between frames that are close in time, each track predicts its box and takes the nearest one that was found.
Between frames that are far apart, only an object that stands still can be known again.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import hypot, inf, log
from typing import NamedTuple

from rpca_cli.core.sequence.boxes import Box, around, clearance, share_inside
from rpca_cli.core.sequence.parking import PARKED_SECONDS, Place, Thumbnails

# Nothing that moves can be followed over a longer pause.
_CLOSE_SECONDS = 5.0
# Frames at least this far apart are like stills: an object may change much from one to the next.
_SLOW_SECONDS = 0.25
_MOST_STANDING = 16
# How far an object may be from its prediction: in its own sizes, and for each second between frames in sizes
# and in frames.
_REACH, _SIZES_A_SECOND, _FRAMES_A_SECOND = 1.0, 2.0, 0.4
# Speed is averaged over this long.
_SPEED_SECONDS = 0.6
# How long a track waits for an object that is out of sight, or shares a box with another.
_LOST_SECONDS, _STOPPED_SECONDS, _SHARED_SECONDS = 1.5, 30.0, 4.0
_EDGE = 0.005
# Under this many of its sizes a second, an object has all but stopped.
_SLOW_SIZES = 0.5
# A box at the edge is coming in once it has grown back by this share of an object's size.
_SHARE_RETURNED = 0.15
# One that turns back at the edge without a pause keeps at least this share in view.
_SHARE_STAYING = 0.6
# An object is taken to be hidden in another's box if this share of its predicted box is.
_SHARE_HIDDEN = 0.3
# Two boxes that never get this far apart, and are not both seen for this long, are pieces of one object.
_PIECE_CLEARANCE, _PIECE_SECONDS = 0.3, 1.5
# What is seen for less than this is no track. Nor is what is seen once, unless in a burst of stills.
_FLICKER_SECONDS, _LONGEST_BURST = 0.4, 10
# In video, what is seen for less than this is a track only if it gets somewhere.
_GLIMPSE_SECONDS = 1.5


@dataclass(slots=True)
class Departure:
    """An object on its way out of the frame, by the far end of an `axis` or by the near one.

    `box` is its last whole one. `depth` is the least that it has reached into the frame since it met the
    edge, and `due` the seconds until it should be gone.
    """

    axis: int
    is_far: bool
    box: Box
    depth: float = inf
    due: float = 0.0

    def depth_of(self, box: Box) -> float:
        return 1 - box[self.axis] if self.is_far else box[self.axis] + box[self.axis + 2]

    def is_over(self, found: Box, seconds: float) -> bool:
        """Whether this box is another object, which comes in where this one has just gone out.

        One that turns back at the edge keeps to its lane, and most of it stays in view.
        """
        size, other = self.box[self.axis + 2], 1 - self.axis
        aside = abs(found[other] - self.box[other] + (found[other + 2] - self.box[other + 2]) / 2)
        comes_in = self.due < seconds and self.depth_of(found) > self.depth + _SHARE_RETURNED * size
        return comes_in and (self.depth < _SHARE_STAYING * size or aside > self.box[other + 2] / 2)


@dataclass(eq=False, slots=True)
class Follower:
    """Follows one object. `box` is where it should be now, and `unseen` the seconds since it had its own.

    One that began beside another is a `piece_of` that, until the two prove to be separate objects.
    """

    box: Box
    place: Place
    across: float = 0.0
    down: float = 0.0
    age: float = 0.0
    unseen: float = 0.0
    missing: float = 0.0
    piece_of: "Follower | None" = None
    beside_for: float = 0.0
    departure: Departure | None = None

    @property
    def whole(self) -> "Follower":
        follower = self
        while follower.piece_of:
            follower = follower.piece_of
        return follower

    def advance(self, seconds: float) -> None:
        x, y, width, height = self.box
        self.unseen += seconds
        self.missing += seconds
        if self.departure:
            self.departure.due -= seconds
            # What lingers at the edge has not left, and may come back.
            if self.departure.due < -_FLICKER_SECONDS - seconds:
                self.departure = None
        if self.missing <= max(_LOST_SECONDS, seconds):
            self.box = x + self.across * seconds, y + self.down * seconds, width, height

    def correct(self, found: Box, seconds: float, trust: float = 1.0) -> None:
        """Move to a box that was found `seconds` after the last one. `trust` is in its bearing on speed."""
        (x, y, width, height), (new_x, new_y, new_width, new_height) = self.box, found
        rate = trust / (seconds + min(_SPEED_SECONDS, self.age))
        self.across += rate * (new_x - x + (new_width - width) / 2)
        self.down += rate * (new_y - y + (new_height - height) / 2)
        self.box, self.missing = found, 0.0

    def has_left(self, found: Box, seconds: float) -> bool:
        """Whether the box that it was matched with is a newcomer's. If not, note how far out it is."""
        self.departure = departure = self.departure or self._departure_in(found)
        if not departure:
            return False
        departure.depth = min(departure.depth, departure.depth_of(found))
        return departure.is_over(found, seconds)

    def _departure_in(self, found: Box) -> Departure | None:
        """One begins where a moving object that was clear of an edge first touches it."""
        for axis, speed in enumerate((self.across, self.down)):
            size, departure = self.box[axis + 2], Departure(axis, speed > 0, self.box)
            depth = departure.depth_of(found)
            was_clear = departure.depth_of(self.box) + abs(speed) * self.missing - size >= _EDGE
            if was_clear and depth - found[axis + 2] < _EDGE and abs(speed) > _SLOW_SIZES * size:
                departure.due = min(depth, size) / abs(speed)
                return departure
        return None

    def is_gone(self, seconds: float) -> bool:
        """Whether to stop waiting for an object that this frame does not show. Frames are `seconds` apart."""
        x, y, width, height = self.box
        if self.piece_of or not (0 < x + width / 2 < 1 and 0 < y + height / 2 < 1):
            return True
        if not self.missing:
            return self.unseen > _SHARED_SECONDS + seconds
        if min(x, y, 1 - x - width, 1 - y - height) < _EDGE:
            return self.missing > _FLICKER_SECONDS + 2 * seconds
        # Something that has stopped can fade from the masks, and is waited for as long as it was known.
        is_slow = hypot(self.across / width, self.down / height) < _SLOW_SIZES
        return self.missing > min(_STOPPED_SECONDS if is_slow else _LOST_SECONDS, 2 * self.age) + 2 * seconds


class Followed(NamedTuple):
    """What the tracker made of a frame.

    `owners` has the follower of each box, and `boxes` where each follower that was in view is thought to be.
    `seconds` have passed since the last frame, and are None if that was too long ago to follow anything.
    The frame `moves` unless all its objects stand where they stood.
    """

    seconds: float | None = None
    owners: Sequence[Follower] = ()
    boxes: Sequence[tuple[Follower, Box]] = ()
    moves: bool = True
    shows_parked: bool = False


class Tracker:
    """Takes a timeline's frames in order."""

    def __init__(self) -> None:
        self._followers: list[Follower] = []
        self._thumbnail, self._seconds = b"", inf

    @property
    def is_idle(self) -> bool:
        return not self._followers

    def wait(self, pause: float, gap: float, is_timed: bool) -> None:
        """Let the seconds until the next frame pass. `gap` is the longest pause within an event."""
        self._followers = [one for one in self._followers if one.place.outlasts(pause, gap)]
        # Most cameras give whole seconds, so several stills of a burst have one time.
        self._seconds += (pause or 1.5 * _SLOW_SECONDS) if is_timed else inf
        if pause > max(gap, PARKED_SECONDS):
            self._thumbnail = b""

    def forget_the_lost(self) -> None:
        self._followers = [one for one in self._followers if one.place.is_taken]

    def follow(self, boxes: Sequence[Box], thumbnail: bytes) -> Followed:
        is_close = self._seconds <= _CLOSE_SECONDS
        seconds, self._seconds = self._seconds if is_close else 0.0, 0.0
        if not (boxes or self._followers):
            self._thumbnail = b""
            return Followed(seconds or None)
        thumbnails, self._thumbnail = (self._thumbnail, thumbnail), thumbnail or self._thumbnail
        if not is_close:
            self.forget_the_lost()
            for one in self._followers:
                one.across, one.down, one.age, one.departure = 0.0, 0.0, 0.0, None
        owners = self._standing(boxes, thumbnails, is_close)
        sharers: dict[int, list[Follower]] = {}
        if is_close and self._followers:
            sharers = self._match(boxes, owners, seconds)
        parked = [one.place for one in self._followers if one.place.is_parked][:_MOST_STANDING]
        moves, shows_parked, located = not boxes, False, dict[Follower, Box]()
        for at, box in enumerate(boxes):
            owner = owners.get(at)
            if owner and owner.place.fit(box, thumbnails):
                shows_parked |= owner.place.is_parked
                moves |= owner.place.confirm(box, thumbnails)
            else:
                moves = True
                others = (place for place in parked if not owner or place is not owner.place)
                shows_parked = shows_parked or any(place.stays_despite(box, thumbnails) for place in others)
                owners[at] = owner = owner or self._begin(box, is_close and seconds < _SLOW_SECONDS)
                owner.place = Place(box)
            if at in sharers:
                _share(box, [owner, *sharers[at]], seconds)
                located.update((one, one.box) for one in (owner, *sharers[at]))
            elif owner.missing:
                owner.correct(box, owner.missing)
            located[owner], owner.unseen = owner.box, 0.0
        self._review(set(owners.values()), seconds, is_close)
        in_order = [owners[at] for at in range(len(boxes))]
        return Followed(seconds or None, in_order, list(located.items()), moves, shows_parked)

    def _standing(self, boxes: Sequence[Box], thumbnails: Thumbnails, is_close: bool) -> dict[int, Follower]:
        """The boxes, by index, that are where something stands. A parked thing may have several."""
        standing = [one for one in self._followers if one.place.is_parked or not is_close]
        owners = {}
        if standing and max(len(boxes), len(standing)) <= _MOST_STANDING:
            for at, box in enumerate(boxes):
                fit, nearest = max((one.place.fit(box, thumbnails), n) for n, one in enumerate(standing))
                if fit:
                    owners[at] = standing[nearest]
                    owners[at].box = box
        return owners

    def _match(
        self, boxes: Sequence[Box], owners: dict[int, Follower], seconds: float
    ) -> dict[int, list[Follower]]:
        """Give the other boxes their owners, best pair first. Returns who else is hidden in each box."""
        free = dict.fromkeys(self._followers)
        for one in owners.values():
            free.pop(one, None)
        for one in free:
            one.advance(seconds)
        pairs = sorted(_pairs(list(free), boxes, seconds), key=lambda pair: pair[0])
        for _, one, at in pairs:
            if one in free and at not in owners:
                owners[at] = one
                del free[one]
        sharers: dict[int, list[Follower]] = {}
        for _, one, at in pairs:
            if (
                one in free
                and one.age >= _FLICKER_SECONDS
                and share_inside(one.box, boxes[at]) >= _SHARE_HIDDEN
            ):
                del free[one]
                if owners[at].piece_of is one:
                    owners[at] = one
                elif not one.piece_of and not one.place.is_parked:
                    sharers.setdefault(at, []).append(one)
        for at, one in list(owners.items()):
            if not (one.place.is_parked or at in sharers) and one.has_left(boxes[at], seconds):
                self._followers.remove(owners.pop(at))
        return sharers

    def _begin(self, box: Box, may_be_piece: bool) -> Follower:
        new = Follower(box, Place(box))
        if may_be_piece and (near := [one for one in self._followers if one.missing < _FLICKER_SECONDS]):
            nearest = min(near, key=lambda one: clearance(one.box, box))
            new.piece_of = nearest if clearance(nearest.box, box) < _PIECE_CLEARANCE else None
        self._followers.append(new)
        return new

    def _review(self, seen: set[Follower], seconds: float, is_close: bool) -> None:
        """Age the followers, part those that prove to be two objects, and drop those that are gone."""
        for one in self._followers:
            if one not in seen:
                one.place.misses += 1
                continue
            one.age += seconds
            if one.piece_of in seen and one.piece_of:
                one.beside_for += seconds
                if one.beside_for > _PIECE_SECONDS or clearance(one.box, one.piece_of.box) > _PIECE_CLEARANCE:
                    one.piece_of = None
            elif (whole := one.piece_of) and whole.missing and whole in self._followers:
                whole.box, whole.place, whole.missing, whole.unseen = one.box, one.place, 0.0, 0.0
                one.place = Place(one.box, misses=1)
        self._followers = [
            one for one in self._followers if one.place.is_taken or (is_close and not one.is_gone(seconds))
        ]


def _pairs(
    followers: Sequence[Follower], boxes: Sequence[Box], seconds: float
) -> Iterator[tuple[float, Follower, int]]:
    """Each follower with each box, by index, that is within its reach, and the cost of pairing them."""
    order = sorted((x + width / 2, at) for at, (x, _, width, _) in enumerate(boxes))
    widest = max((box[2] for box in boxes), default=0)
    # In a crowd, a step beyond the nearest neighbours could not be told from theirs.
    farthest = 1.5 / (len(boxes) or 1) ** 0.5
    for one in followers:
        x, y, width, height = one.box
        x, y, lost = x + width / 2, y + height / 2, min(one.missing, _LOST_SECONDS + seconds)
        slack = min(seconds * (_FRAMES_A_SECOND + _SIZES_A_SECOND * max(width, height)), farthest)
        slack_x, slack_y = slack + lost * abs(one.across) / 2, slack + lost * abs(one.down) / 2
        reach = _REACH * max(width, widest) + slack_x
        for new_x, at in order[bisect_left(order, (x - reach,)) : bisect_right(order, (x + reach,))]:
            _, top, new_width, new_height = boxes[at]
            across = (new_x - x) / (_REACH * max(width, new_width) + slack_x)
            down = (top + new_height / 2 - y) / (_REACH * max(height, new_height) + slack_y)
            if (distance := hypot(across, down)) < 1:
                resized = abs(log(new_width / width)) + abs(log(new_height / height))
                if not (one.place.is_parked and resized > 0.4):
                    yield distance + 0.3 * resized + 0.3 * min(one.unseen - seconds, 1), one, at


def _share(box: Box, followers: Sequence[Follower], seconds: float) -> None:
    """Fit the predicted boxes of objects that were found as one into the box around them all."""
    left, top, width, height = around(one.box for one in followers)
    for one in followers:
        x, y, own_width, own_height = one.box
        x, own_width = _fitted(x - left, own_width, width, box[2])
        y, own_height = _fitted(y - top, own_height, height, box[3])
        one.correct((box[0] + x, box[1] + y, own_width, own_height), seconds, trust=0.1)


def _fitted(start: float, length: float, predicted: float, found: float) -> tuple[float, float]:
    """Along one axis: a box's place within a group's, when that has another length than was predicted."""
    room, length = predicted - length, min(length, found)
    return (found - length) * (start / room if room > 1e-9 else 0.5), length


class Sighting(NamedTuple):
    """A track in one frame, which is given by its index. `objects` are the indices of its boxes there.

    It has none while it is hidden in another's box.
    """

    frame: int
    box: Box
    objects: list[int]


def passages(frames: Sequence[Followed]) -> Iterator[tuple[range, list[list[Sighting]]]]:
    """Each run of close frames, by their indices, with its tracks in order of their beginning.

    A lone frame has no tracks, and what flickers up in a video for a moment is none.
    """
    starts = [at for at, frame in enumerate(frames) if not at or frame.seconds is None]
    for start, end in pairwise([*starts, len(frames)]):
        interval = sum(frame.seconds or 0 for frame in frames[start + 1 : end]) / max(end - start - 1, 1)
        tracks: dict[Follower, dict[int, Sighting]] = {}
        for at in range(start, end) if interval else ():
            for follower, box in frames[at].boxes:
                track = tracks.setdefault(follower.whole, {})
                track[at] = Sighting(at, around((track[at].box, box)) if at in track else box, [])
            for index, owner in enumerate(frames[at].owners):
                tracks[owner.whole][at].objects.append(index)
        least = 1 + (end - start > _LONGEST_BURST)
        paths = [list(track.values()) for track in tracks.values()]
        if 0 < interval < _SLOW_SECONDS:
            least, glimpse = round(_FLICKER_SECONDS / interval), min(_GLIMPSE_SECONDS / interval, end - start)
            paths = [one for one in paths if len(one) >= glimpse or _gets_somewhere(one)]
        yield range(start, end), [one for one in paths if sum(bool(step.objects) for step in one) >= least]


def _gets_somewhere(path: Sequence[Sighting]) -> bool:
    """Whether it ends mostly outside the box that it began in. A leg, a shadow or a stalk does not."""
    first, last = path[0].box, path[-1].box
    return max(share_inside(first, last), share_inside(last, first)) < _SHARE_HIDDEN
