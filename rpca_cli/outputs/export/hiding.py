"""What `--people` does to the pictures that an export passes on."""

import io
from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path

from PIL import ExifTags, Image

from rpca_cli.core import disk
from rpca_cli.core.records import ObjectClass
from rpca_cli.frames import FrameRef, InputOptions, Reader
from rpca_cli.outputs.people import WHOLE_FRAME, Cells, PeopleMode, hidden, people_in
from rpca_cli.outputs.survey.deployments import shown_time
from rpca_cli.outputs.survey.naming import Naming, possible_names
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.store.pictures import viewable

_JPEG_QUALITY = 92


class Censor:
    """For one camera. With the mode `show`, it finds nobody."""

    def __init__(self, results: Results, mode: PeopleMode, warn: Callable[[str], None]) -> None:
        self.mode, self.people = mode, {} if mode == "show" else people_in(results, warn)
        self._catalogue, settings = results.catalogue, results.run.get("settings", {})
        self.reader = Reader(options=InputOptions(channel=settings.get("channel")))
        self._possible_names = possible_names(results)

    def anonymous(self, naming: Naming) -> Naming:
        """A person's kind may be their name. So may one that was given mostly to frames with a person."""
        is_private = naming.kind in self._possible_names or naming.object_class == ObjectClass.PERSON
        if self.mode == "show" or not is_private:
            return naming
        return naming._replace(kind="", guess="", object_class=ObjectClass.PERSON.value)

    def of_video(self, file: int) -> Callable[[int], Cells]:
        """Gives the cells to hide at each index. A frame that was not judged has those of its neighbours."""
        if not self.people:
            return lambda index: 0
        ids = survey_queries.frame_ids(self._catalogue, file)
        judged, cells = list(ids), [self.people.get(one, 0) for one in ids.values()]
        step = judged[-1] - judged[-2] if len(judged) > 1 else 1

        def at(index: int) -> Cells:
            place = bisect_left(judged, index)
            if place == len(judged):
                return cells[-1] if index < judged[-1] + step else WHOLE_FRAME
            return cells[place] if judged[place] == index else cells[place] | cells[max(place - 1, 0)]

        return at

    def write_still(self, path: Path, ref: FrameRef, row: StoredFrame, is_jpeg: bool) -> None:
        """A new file, which has no preview and of all metadata only the time. None if it cannot be read."""
        if seen := self.reader.read(ref).observation:
            exif, content = Image.Exif(), io.BytesIO()
            if row.is_timed and (time := shown_time(row.time)):
                exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
            picture = Image.fromarray(hidden(viewable(seen.pixels), self.people[row.id]))
            picture.save(content, "JPEG" if is_jpeg else "PNG", quality=_JPEG_QUALITY, exif=exif)
            disk.write(path, content.getvalue(), sync=True)
