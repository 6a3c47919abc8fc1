"""The report as one file, with as many pictures as fit in a mail. A survey's cameras share all the room."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from statistics import fmean

from markupsafe import Markup

from rpca_cli.outputs.report.camera import CameraReport
from rpca_cli.outputs.report.drawing import as_data_uri
from rpca_cli.outputs.report.frame_images import FrameLayers, Sides, Status
from rpca_cli.outputs.report.page import CameraCard, whole_page
from rpca_cli.outputs.report.writing import CameraPage, Pictures, Report, Workers

SIZE_LIMIT = 20_000_000
# Mail adds a third, and many servers stop at 20 MB.
_SIZE_AIM = 14_000_000
_TABLE_SHARE = 0.6
_COVERS_SHARE = 0.1
_ROOM_FOR_FIGURES = 1_500_000
_ROOM_FOR_AN_EVENT = 25_000
_COVER = Sides(400, 0)

_LADDER = [
    Sides(1280, 1280),
    Sides(960, 640),
    *(Sides(side, side // 2) for side in (800, 640, 560, 480, 400, 320)),
]
# Only so that every event has its picture.
_LAST_RESORTS = [Sides(320, 0), Sides(240, 0)]
_MOST_BACKGROUNDS = 60
_SAMPLE = 8
_MARGIN = 1.05
_WANTED_SHARE = 0.6
_MOST_TRIED = 3000
_ENTRY_BYTES = 80
_BATCH = 4

Place = tuple[CameraPage, int]
"""A frame: its camera's page, and its id."""


def render_single_file(report: Report) -> bytes:
    cameras, index = report.cameras, "?" if report.results.cameras else ""
    counts = [camera.catalogue.counts() for camera in cameras]
    spare = _SIZE_AIM - _ROOM_FOR_AN_EVENT * sum(count.events for count in counts)
    with_figures = not index or spare >= _ROOM_FOR_FIGURES * len(cameras)
    frame_room = _TABLE_SHARE * _SIZE_AIM / max(sum(count.frames for count in counts), 1)
    pages = [
        CameraPage(report, camera, index, max(frame_room * count.frames, _ROOM_FOR_AN_EVENT), with_figures)
        for camera, count in zip(cameras, counts, strict=True)
    ]
    cards = [
        CameraCard.of(camera, f"?camera={number}", _cover(camera, _COVERS_SHARE * _SIZE_AIM / len(cameras)))
        for number, camera in enumerate(cameras if index else ())
    ]

    def whole(bodies: list[Markup]) -> bytes:
        return whole_page(report.title, report.index(cards, bodies) if index else bodies[0])

    # The notices of what is left out or gone are not known yet.
    room = _SIZE_AIM - len(whole([page.body({}) for page in pages])) - 1000 * len(pages)
    pictures = _pictures(pages, room, report.workers)
    for page in pages:
        page.count(pictures[page])
    content = whole([page.body(pictures[page]) for page in pages])
    report.contents.size = len(content)
    return content


def _cover(camera: CameraReport, room: float) -> dict[str, str]:
    if (id := camera.cover()) is None:
        return {"status": "unreadable"}
    cover = _embedded(camera.images.layers(id, _COVER), _COVER)
    return cover if _length(cover) <= room else {"status": Status.LEFT_OUT}


def _pictures(pages: Sequence[CameraPage], room: int, workers: Workers) -> dict[CameraPage, Pictures]:
    """Pictures in order of priority, `room` bytes of them at most."""
    events, wanted, others = (_in_turns(pages, tier) for tier in range(3))
    places = [*events, *[*wanted, *others][:_MOST_TRIED]]
    if not places or room <= 0:
        return {page: {} for page in pages}
    costs = _costs(places[:: -(-len(places) // _SAMPLE)], workers)
    large, small = choose_sides(costs, len(events) + len(wanted), len(others), room)
    # The costs are estimates, so smaller sizes are tried until no event goes without.
    for rung in (sides for sides in (*_LADDER, *_LAST_RESORTS) if sides <= large):
        sides = [rung] * (len(events) + len(wanted)) + [min(small, rung)] * len(others)
        drawn = _draw(list(zip(places, sides, strict=False)), room, workers)
        if len(drawn) >= len(events):
            break
    pictures: dict[CameraPage, Pictures] = {page: {} for page in pages}
    for (page, id), picture in zip(places, drawn, strict=False):
        pictures[page][id] = picture
    return pictures


def _in_turns(pages: Sequence[CameraPage], tier: int) -> list[Place]:
    """The frames of one `tier` of each camera's `Priority`, with the cameras taking turns."""

    def batches(page: CameraPage) -> list[list[Place]]:
        places = [(page, id) for id in page.priority[tier]]
        return [places[at : at + _BATCH] for at in range(0, len(places), _BATCH)]

    turns = zip_longest(*map(batches, pages), fillvalue=list[Place]())
    return [place for turn in turns for batch in turn for place in batch]


def _draw(orders: Sequence[tuple[Place, Sides]], room: int, workers: Workers) -> list[dict[str, str]]:
    """Draw the frames in order, and stop before they would take more than `room` bytes."""

    def draw(batch: Sequence[tuple[Place, Sides]]) -> list[dict[str, str]]:
        return [_embedded(_layers(place, sides), sides) for place, sides in batch]

    pictures = []
    with workers.executor.map(
        draw, (orders[at : at + _BATCH] for at in range(0, len(orders), _BATCH))
    ) as drawn:
        for picture in chain.from_iterable(drawn):
            if (room := room - _length(picture)) < 0:
                break
            pictures.append(picture)
            workers.progress("drawing frames", len(pictures), len(orders))
    return pictures


def _costs(sample: Sequence[Place], workers: Workers) -> dict[Sides, float]:
    """The bytes that a frame takes at each size, from the largest size down."""

    def lengths(place: Place) -> list[int]:
        layers = _layers(place, _LADDER[0])
        return [_length(_embedded(layers, sides)) for sides in _LADDER]

    with workers.executor.map(lengths, sample) as measured:
        return {sides: _MARGIN * fmean(sizes) for sides, *sizes in zip(_LADDER, *measured, strict=True)}


def choose_sides(costs: dict[Sides, float], wanted: int, others: int, room: int) -> tuple[Sides, Sides]:
    """The largest sizes for the wanted frames, and then for the others, at which all fit.

    If they cannot all fit, the wanted ones get a fixed share of the room.
    """
    smallest = min(costs)
    all_fit = (wanted + others) * costs[smallest] <= room
    share = room - others * costs[smallest] if all_fit else _WANTED_SHARE * room
    large = max((sides for sides in costs if wanted * costs[sides] <= share), default=smallest)
    left = room - wanted * costs[large]
    return large, max(
        (sides for sides in costs if sides <= large and others * costs[sides] <= left), default=smallest
    )


def _layers(place: Place, sides: Sides) -> FrameLayers:
    page, id = place
    return page.camera.images.layers(id, page.sides(id, sides, _MOST_BACKGROUNDS))


def _embedded(layers: FrameLayers, sides: Sides) -> dict[str, str]:
    uris = {layer: as_data_uri(content) for layer, content in layers.files(sides).items()}
    return {"status": layers.status, **uris}


def _length(picture: dict[str, str]) -> int:
    return _ENTRY_BYTES + sum(map(len, picture.values()))
