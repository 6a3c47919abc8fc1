"""Who is hidden, left out or kept private, on cards whose judgements are known."""

import json
import re
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rpca_cli.core.records import Verdict
from rpca_cli.outputs.people import WHOLE_FRAME, hidden, people_in
from rpca_cli.outputs.survey.naming import namings_of
from rpca_cli.results.catalogue import Results, StoredFrame
from rpca_cli.results.catalogue.label_rows import Kind
from rpca_cli.results.store.contents import digest_of_still
from tests.judged import write_video
from tests.outputs.export.surveys import box, card, deployments, files_in, judge, noise, say
from tests.running import QUICK, picture, refusal, rows, rpca, snapshot

pytestmark = pytest.mark.usefixtures("here")
FOX, WALKER, INSIDE = [box("animal")], [box("person")], np.s_[20:50, 10:30]
SORT = "export", "out", "--to", "folders", "-o", "shared"


def extents():
    with Results.open(Path("out")) as results:
        people = people_in(results)
        found = [people.get(frame.id, 0) for frame in results.frames()]
    return [{0: "", WHOLE_FRAME: "all"}.get(cells, "part") for cells in found]


def test_every_doubt_counts_as_a_person():
    cases = [
        (FOX, ""),
        ([], ""),
        (WALKER, "part"),
        ([box("vehicle")], "part"),
        ([box("animal", 0.3)], "part"),
        ([box("")], "part"),
        ([box("other")], "part"),
        ({"near_misses": (box("", 0.6),)}, "part"),
        ({"near_misses": (box("", 0.01),)}, ""),
        ({"verdict": Verdict.OBJECTS, "blobs": tuple(FOX), "judged_by": ""}, "all"),
        (Verdict.OBSTRUCTED, "all"),
        (Verdict.UNSURE, "all"),
    ]
    card({hour: seen for hour, (seen, _) in enumerate(cases)})
    assert extents() == [extent for _, extent in cases]


def test_a_still_in_which_the_detector_blinked_is_hidden_whole():
    card({0: WALKER, 1: [], 2: FOX, 3: WALKER, 20: [], 500: [], 900: FOX}, unit=timedelta(seconds=1))
    assert extents() == ["part", "all", "all", "part", "all", "", ""]


def test_later_in_a_persons_event_an_animal_is_hidden_on_a_faint_sign():
    card(
        {0: WALKER, 1: [], 2: [box("animal", 0.15)], 3: FOX, 9: [], 99: [box("animal", 0.15, x=60)]},
        unit=timedelta(minutes=1),
    )
    assert extents() == ["part", "all", "part", "", "", ""]


def test_only_the_user_clears_a_frame_and_not_by_naming_an_animal():
    card({0: [*WALKER, box("animal", x=50)], 1: WALKER, 2: WALKER, 3: FOX, 4: [], 5: FOX})
    said = (
        "0.jpg,animal,dog,",
        "1.jpg,animal,deer,yes",
        "2.jpg,empty,,",
        "3.jpg,person,,",
        "4.jpg,occupied,hiker,",
    )
    say(*said, header="frame,label,kind,nobody")
    assert extents() == ["part", "", "", "all", "all", ""]


def test_no_guess_makes_a_file_public():
    card(
        {
            0: FOX,
            1: [],
            2: FOX,
            3: [],
            4: [*WALKER, box("animal", x=50)],
            5: FOX,
            6: WALKER,
            7: [box("vehicle")],
            8: [box("animal", 0.15)],
        }
    )
    said = "2.jpg,animal,fox,", "3.jpg,empty,,", "4.jpg,animal,dog,", "5.jpg,occupied,,", "6.jpg,animal,,yes"
    say(*said, "7.jpg,vehicle,,yes", "8.jpg,animal,dog,", header="frame,label,kind,nobody")
    rpca("export", "out", "--to", "camtrap-dp", "-o", "dp", *deployments("card,2025-06-01,,51,4,UTC,"))
    public = [row["fileName"] for row in rows(Path("dp/media.csv")) if row["filePublic"] == "true"]
    assert public == ["2.jpg", "3.jpg", "6.jpg"]


@pytest.mark.parametrize(("ignored", "extent"), [("0,0,96,30", "part"), ("0,67,96,5", "")])
def test_what_the_detector_was_told_to_ignore_is_hidden_unless_it_is_a_thin_strip(ignored, extent):
    card({0: FOX, 1: [], 2: [], 3: []}, options=("--ignore", ignored))
    assert extents() == [extent] * 4


@pytest.mark.parametrize("shape", [(72, 96, 3), (7, 9), (301, 97)])
def test_nothing_of_a_hidden_part_is_left(shape):
    pixels = np.random.default_rng(0).integers(0, 65536, shape, np.uint16)
    assert np.unique(hidden(pixels, WHOLE_FRAME)).size == 1 and np.array_equal(hidden(pixels, 0), pixels)


def test_a_copy_with_a_person_is_a_new_file_and_the_others_are_untouched():
    card({0: WALKER, 1: FOX, 2: [], 3: []})
    say("0.jpg,person,Postman")
    assert "may show people: 1 hidden" in rpca(*SORT, "--people", "hide", "--xmp").out
    assert files_in("shared") == ["animal/1.jpg", "animal/1.jpg.xmp", "person/0.jpg", "person/0.jpg.xmp"]
    assert Path("shared/animal/1.jpg").read_bytes() == Path("card/1.jpg").read_bytes()
    assert "Postman" not in Path("shared/person/0.jpg.xmp").read_text()
    copy = picture("shared/person/0.jpg")
    assert copy[INSIDE].std() < 2 and copy[:, 60:].std() > 30
    with Image.open("shared/person/0.jpg") as image:
        assert list(image.getexif()) == [0x8769]
        assert image.getexif().get_ifd(0x8769) == {0x9003: "2025:06:01 12:00:00"}
    rpca(*SORT, "--people", "omit")
    assert files_in("shared") == ["animal/1.jpg"]
    assert "is for --to folders or clips" in refusal(
        *SORT[:3], "coco", "-o", "a.json", "--people", "hide", code=2
    )


def test_an_earlier_copy_of_a_person_is_withdrawn_or_else_the_export_fails():
    card({0: WALKER, 1: FOX, 2: [], 3: []})
    rpca(*SORT)
    rpca(*SORT, "--people", "hide")
    assert picture("shared/person/0.jpg")[INSIDE].std() < 2 and len(files_in("shared")) == 2
    rpca(*SORT)
    shutil.rmtree("card")
    before = snapshot(Path("shared"))
    assert "choose a new folder" in rpca(*SORT, "--people", "omit", code=2).err
    assert snapshot(Path("shared")) == before


@pytest.mark.parametrize("to", ["clips", "folders"])
def test_a_video_hides_a_person_between_sightings_and_loses_its_sound(to):
    av = pytest.importorskip("av")
    with av.open("a.mkv", "w") as file:
        video = file.add_stream("ffv1", 5, width=96, height=72, pix_fmt="bgr0")
        audio = file.add_stream("pcm_s16le", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.ones((1, 32_000), np.int16), "s16", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        for number in range(20):
            file.mux(video.encode(av.VideoFrame.from_ndarray(noise(number), "rgb24")))
        file.mux([*video.encode(), *audio.encode(sound), *audio.encode()])
    rpca("detect-outliers", "a.mkv", "--every", 2, "-o", "out", *QUICK)
    judge(
        {
            row: WALKER if row in (3, 7) else [replace(WALKER[0], object_class="animal")] * (row == 4)
            for row in range(10)
        }
    )
    rpca("export", "out", "--to", to, "--people", "hide", "-o", "shared")
    assert files_in("shared")
    for name in files_in("shared"):
        with av.open(f"shared/{name}") as file:
            frames = np.array([frame.to_ndarray(format="gray") for frame in file.decode(video=0)])
            assert not file.streams.audio and len(frames) == 20
        assert frames[:, *INSIDE].std(axis=(1, 2)).max() < 3 < frames[:, :, 60:].std(axis=(1, 2)).min()
    rpca("export", "out", "--to", to, "--people", "omit", "-o", "shared")
    assert not files_in("shared")


def test_in_a_video_without_a_date_a_place_is_hidden_only_around_its_time():
    pytest.importorskip("av")
    video = write_video(Path("card/a.mkv"), [noise(number)[:60, :80].copy() for number in range(12)], rate=1)
    rpca("detect-outliers", video, "-o", "out", *QUICK)
    judge({row: [box("person", x=5 * row)] for row in range(12)})
    with Results.open(Path("out")) as results:
        first, *_, last = (
            hidden(np.zeros((60, 80), np.uint8), cells) for cells in people_in(results).values()
        )
    assert first[30, [5, 70]].tolist() == last[30, [70, 5]].tolist() == [127, 0]


def test_a_kind_where_only_people_were_found_is_a_persons():
    both = [*WALKER, box("animal", x=50)]
    card(dict(enumerate([WALKER, [*WALKER, box("vehicle", x=50)], WALKER, WALKER, both, FOX, both])))
    said = "0.jpg,occupied,Paul Roux,", "1.jpg,occupied,Jean,", "2.jpg,animal,bear,", "3.jpg,occupied,ape,yes"
    more = "4.jpg,occupied,Rex,", "5.jpg,occupied,fox,", "6.jpg,occupied,Paul Roux,"
    say(*said, *more, header="frame,label,kind,nobody")
    rpca("export", "out", "--to", "camtrap-dp", "-o", "dp", *deployments("card,2025-06-01,,51,4,UTC,"))
    events = [row for row in rows(Path("dp/observations.csv")) if row["observationLevel"] == "event"]
    assert [row["scientificName"] or row["observationType"] for row in events] == [
        *("human", "human", "bear", "ape", "unknown", "fox", "human")
    ]
    rpca(*SORT, "--people", "hide", "--xmp")
    assert [name for name in files_in("shared") if name.endswith("jpg")] == [
        *("ape/3.jpg", "bear/2.jpg", "fox/5.jpg"),
        *(f"person/{number}.jpg" for number in (0, 1, 4, 6)),
    ]
    for path in (*Path("dp").iterdir(), *Path("shared").rglob("*.xmp")):
        assert path.is_dir() or not re.search("Paul|Jean", path.read_text())


def test_a_kind_beside_both_a_person_and_an_animal_is_a_species_only_with_a_scientific_name():
    card({hour: [*WALKER, box("animal", x=50)] for hour in range(3)})
    said = "0.jpg,occupied,Jean Roux,lives nearby", "1.jpg,occupied,hiker,", "2.jpg,occupied,chien,"
    say(*said, header="frame,label,kind,notes")
    Path("taxa.csv").write_text("kind,scientificName\nchien,Canis familiaris\n")
    where = deployments("card,2025-06-01,,51,4,UTC,")
    warned = rpca("export", "out", "--to", "camtrap-dp", "--taxa", "taxa.csv", "-o", "dp", *where).err
    assert "written as unknown: Jean Roux;" in " ".join(warned.split())
    seen = [row for row in rows(Path("dp/observations.csv")) if row["observationLevel"] == "media"]
    assert [(row["observationType"], row["scientificName"]) for row in seen] == [
        *(("unknown", ""), ("human", ""), ("animal", "Canis familiaris"))
    ]
    assert [round(96 * float(row["bboxX"])) for row in seen[1:]] == [WALKER[0].x, 50]
    assert not any(re.search("Jean|nearby", path.read_text()) for path in Path("dp").glob("*.[cj]s*"))


@pytest.mark.parametrize(
    ("found", "places", "names"),
    [
        (["person"], (), ["person"]),
        (["person", "animal"], (0,), ["animal", "person"]),
        (["person", "animal"], (1,), ["Paul", "person"]),
    ],
)
def test_an_animals_kind_is_not_guessed_on_a_person(found, places, names):
    kinds, blobs = (Kind("Paul", None, "learnt", 0.9, False, places),), tuple(map(box, found))
    frame = StoredFrame("a.jpg", "a", "", Verdict.OBJECTS, blobs=blobs, kinds=kinds, object_class="person")
    assert [naming.name for naming in namings_of(frame, {})] == names


@pytest.mark.parametrize("to", ["folders", "clips"])
def test_a_folder_to_pass_on_holds_no_path_and_still_follows_the_labels(to):
    if to == "clips":
        pytest.importorskip("av")
    card({0: WALKER, 1: FOX, 2: [], 3: []})
    command = "export", "out", "--to", to, "-o", "shared"
    rpca(*command)
    rpca(*command, "--people", "hide")
    assert len(files_in("shared")) == 2
    for path in filter(Path.is_file, Path("shared").rglob("*")):
        assert Path.cwd().name.encode() not in path.read_bytes()
    say("0.jpg,empty,", "1.jpg,empty,")
    rpca(*command, "--people", "hide")
    assert not files_in("shared")


def test_the_record_of_an_earlier_release_is_followed_and_loses_its_paths():
    card({0: WALKER, 1: FOX, 2: [], 3: []})
    rpca(*SORT)
    record = Path("shared/.rpca-exported.jsonl")
    items, owner = map(json.loads, record.read_text().splitlines()), f"folders {Path('out').resolve()}"
    record.write_text("".join(json.dumps([*one[:3], [one[3][0][:2]], owner]) + "\n" for one in items))
    rpca(*SORT, "--people", "omit")
    assert files_in("shared") == ["animal/1.jpg"] and Path.cwd().name not in record.read_text()


def test_a_picture_whose_metadata_was_rewritten_is_the_same_frame():
    def comment(path, text):
        content = Path(path).read_bytes()
        Path(path).write_bytes(content[:2] + b"\xff\xfe\x00\x03" + text + content[2:])

    card({0: WALKER, 1: FOX, 2: [], 3: []})
    with Results.open(Path("out"), live=True) as results, results.catalogue.writing():
        for frame in list(results.frames()):  # `card` enters its rows without digests.
            digest = digest_of_still(f"card/{frame.file}")
            results.catalogue.execute("UPDATE files SET digest = ? WHERE id = ?", digest, frame.file_id)
    rpca(*SORT)
    for text in b"a", b"b":
        comment("card/0.jpg", text)
        comment("card/1.jpg", text)
        rpca(*SORT, "--people", "hide")
        assert files_in("shared") == ["animal/1.jpg", "person/0.jpg"]
        assert Path("shared/animal/1.jpg").read_bytes() == Path("card/1.jpg").read_bytes()
        assert picture("shared/person/0.jpg")[INSIDE].std() < 2
    comment("shared/animal/1.jpg", b"c")
    edited = Path("shared/animal/1.jpg").read_bytes()
    rpca(*SORT, "--people", "hide")
    assert Path("shared/animal/1.jpg").read_bytes() == edited


@pytest.mark.parametrize("method", ["pixels", "pca"])
def test_a_region_that_only_the_model_holds_is_hidden(method):
    Path("before").mkdir()
    for number in range(6):
        Image.fromarray(noise(0) // 2 + noise(number) // 32 + 40).save(f"before/{number}.png")
    rpca("learn", "before", "--roi", "48,0,48,72", "--method", method, "-o", "model.npz")
    rpca("detect-outliers", "before", "-m", "model.npz", "-o", "out")
    judge({row: [box("animal", x=60)] * (row == 0) for row in range(6)})
    rpca(*SORT, "--people", "hide")
    copy = picture("shared/animal/0.png")
    assert np.unique(copy[:, :48]).size == 1
    assert np.array_equal(copy[:, 52:], picture("before/0.png")[:, 52:])
    Path("model.npz").unlink()
    assert extents() == ["all"] * 6
