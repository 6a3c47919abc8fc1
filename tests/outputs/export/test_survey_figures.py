"""Records, effort, times and identifiers, on cards whose judgements are known."""

import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from rpca_cli.core.records import Verdict
from rpca_cli.outputs.survey.rates import census
from rpca_cli.results.catalogue import Results, labels
from rpca_cli.results.catalogue.label_rows import Kind
from rpca_cli.results.catalogue.survey_queries import overrule_pause
from tests.outputs.export.surveys import box, card, deployments, say
from tests.running import refusal, rows, rpca

pytestmark = pytest.mark.usefixtures("here")
FOX, DAY = [box("animal")], timedelta(days=1)
SNOW = {"verdict": Verdict.OBSTRUCTED, "blobs": (box("animal"),), "reason": "a covered lens"}
ALL_YEAR = "card,2025-03-01,2025-12-01,51.5,4.25,Europe/Brussels,"


def export(to, *options):
    return rpca("export", "out", "--to", to, "-o", to, *options)


def cells(table, *columns, **only):
    found = (row for row in rows(Path(table)) if only.items() <= row.items())
    return [tuple(row[column] for column in columns) for row in found]


def events(*columns):
    return cells("camtrap-dp/observations.csv", *columns, observationLevel="event")


def guess(kinds):
    with Results.open(Path("out"), live=True) as results:
        keys = {frame.frame: frame.key for frame in results.frames()}
        guesses = {keys[name]: [Kind(kind, None, "categorise", 0.8)] for name, kind in kinds.items()}
        labels.store_guesses(results.catalogue, guesses)


def test_a_guess_is_no_species_unless_it_is_asked_for():
    visits = {at: [box("animal", x=2 * at)] for at in (0, 10, 20, 35)}
    card({**visits, 5: [], 15: [], 25: []}, unit=timedelta(minutes=1))
    say("1.jpg,animal,lynx", "3.jpg,animal,lynx")
    guess({"0.jpg": "lynx", "2.jpg": "wildcat"})
    assert "only under their class: 2 (" in export("camtrapr").err
    assert cells("camtrapr/recordTable.csv", "Species", "Time", "source", "guess") == [
        ("animal", "12:00:00", "class", "lynx; wildcat"),
        ("lynx", "12:10:00", "label", ""),
    ]
    assert cells("camtrapr/summary.csv", "Species", "records") == [("animal", "1"), ("lynx", "1")]
    export("camtrap-dp", *deployments(ALL_YEAR))
    assert events("scientificName") == [("",), ("lynx",), ("",), ("lynx",)]
    assert "guess:wildcat" in events("observationTags")[2][0]
    export("camtrapr", "--guesses")
    columns = "Species", "labelled", "guessed"
    assert cells("camtrapr/summary.csv", *columns) == [("lynx", "2", "0"), ("wildcat", "0", "1")]


def test_each_kind_in_a_frame_is_a_record_with_its_count_and_columns():
    herd, walk = [box("animal"), box("animal", x=50)], [box("animal"), box("person", x=50)]
    card({0: herd, 1: herd, 2: walk, 3: []})
    said = "0.jpg,animal,fox,3,Male,lame,b|c", "0.jpg,animal,badger,1,both,lame,b|c", "1.jpg,animal,deer,,,,"
    say(*said, header="frame,label,kind,count,sex,notes,Date")
    export("camtrapr", *deployments(ALL_YEAR))
    assert cells("camtrapr/recordTable.csv", "Species", "count", "count_source", "sex", "your_Date") == [
        ("fox", "3", "label", "Male", "b|c"),
        ("badger", "1", "label", "both", "b|c"),
        ("deer", "2", "individuals", "", ""),
        ("animal", "1", "individuals", "", ""),
        ("person", "1", "individuals", "", ""),
    ]
    export("camtrap-dp")
    assert events("observationType", "scientificName", "count", "sex", "observationComments") == [
        ("animal", "fox", "3", "male", "lame"),
        ("animal", "badger", "1", "", "lame"),
        ("animal", "deer", "2", "", ""),
        ("animal", "", "1", "", ""),
        ("human", "", "1", "", ""),
    ]
    assert {"sex:both", "Date:b/c"} < set(events("observationTags")[1][0].split("|"))
    boxes = cells(
        "camtrap-dp/observations.csv", "count", "bboxX", observationLevel="media", scientificName="deer"
    )
    assert boxes == [("1", "0.104167"), ("1", "0.520833")]


def test_snow_on_the_lens_is_a_pause_that_the_user_can_overrule():
    def figures(*options):
        export("camtrapr", *options)
        return cells("camtrapr/summary.csv", "records", "nights")

    card({day: SNOW if 4 <= day < 8 else FOX if day in (1, 9) else [] for day in range(11)}, unit=DAY)
    assert figures() == [("2", "6")]
    pause = "2025-06-05 00:00:00", "2025-06-09 00:00:00"
    assert cells("camtrapr/CTtable.csv", "Problem1_from", "Problem1_to") == [pause]
    assert figures("--no-pauses") == [("2", "10")]
    say(*(f"{day}.jpg,empty," for day in range(4, 8)))
    assert figures() == [("2", "6")]

    export("camtrap-dp", *deployments("card,2025-06-01,2025-06-11,51.5,4.25,UTC,"))
    parts = cells("camtrap-dp/deployments.csv", "deploymentID", "deploymentStart", "deploymentEnd")
    assert [(start[5:13], end[5:13]) for _, start, end in parts] == [
        ("06-01T12", "06-05T00"),
        ("06-09T00", "06-11T12"),
    ]
    assert cells("camtrap-dp/media.csv", "deploymentID") == [parts[0][:1]] * 4 + [parts[1][:1]] * 3

    for is_overruled, nights in (True, "10"), (False, "6"):
        with Results.open(Path("out"), live=True) as results:
            (found,) = census(results.each_camera()).stations[0].pauses
            overrule_pause(results.catalogue, found.key, is_overruled)
        assert found.is_overruled != is_overruled and figures() == [("2", nights)]
    say("4.jpg,animal,")
    assert figures() == [("3", "7")]


def test_a_nose_at_the_lens_is_no_pause_and_a_lens_that_stays_covered_ends_the_effort():
    card({0: [], 100: SNOW, 100.001: SNOW, 100.002: SNOW, 200: FOX, 252: SNOW, 276: SNOW, 300: SNOW})
    export("camtrapr", *deployments("card,2025-06-01,2025-07-01,,,,"))
    assert cells("camtrapr/CTtable.csv", "nights", "Problem1_to") == [("10", "2025-07-01 12:00:00")]


@pytest.mark.parametrize(("follows", "stamps"), [("", ["+01:00", "+01:00"]), ("yes", ["+01:00", "+02:00"])])
def test_a_clock_keeps_its_offset_unless_it_follows_summer_time(follows, stamps):
    card({0: FOX, 1: [], 2: [], 3: FOX}, start=datetime(2025, 3, 30, 1))
    export("camtrap-dp", *deployments(f"{ALL_YEAR},{follows}", more=",summer_time"))
    assert [start[-6:] for (start,) in events("eventStart")] == stamps


def test_an_event_across_the_change_to_summer_time_keeps_its_length():
    card({0: FOX, 1: FOX, 2: FOX, 50: []}, datetime(2025, 3, 30, 2, 59), timedelta(minutes=1))
    export("camtrap-dp", *deployments(ALL_YEAR))
    assert events("eventStart", "eventEnd") == [("2025-03-30T02:59:00+01:00", "2025-03-30T03:01:00+01:00")]


def test_the_last_hour_of_a_clock_that_is_still_on_summer_time_is_kept():
    card({0: [], 1: [], 2: [], 3: FOX}, start=datetime(2025, 11, 3, 9, 30))
    export("camtrap-dp", *deployments("card,2025-09-01,2025-11-03 12:00,51.5,4.25,Europe/Brussels,"))
    assert events("eventStart") == [("2025-11-03T12:30:00+02:00",)]
    assert cells("camtrap-dp/deployments.csv", "deploymentEnd") == [("2025-11-03T12:00:00+01:00",)]


def test_identifiers_outlast_labels_on_other_frames():
    def identifiers(*options):
        export("camtrap-dp", *options)
        columns = "observationID", "eventID", "mediaID", "deploymentID", "eventStart"
        return set(cells("camtrap-dp/observations.csv", *columns))

    card({0: FOX, 1: [], 2: FOX, 3: FOX})
    before = identifiers(*deployments(ALL_YEAR))
    say("0.jpg,empty,", "1.jpg,animal,hare")
    after = identifiers(*deployments("card,2025-01-01,2025-02-01,51.5,4.25,UTC,", ALL_YEAR))
    assert sorted(start[11:13] for *_, start in before & after) == ["14", "14", "15", "15"]
    assert {one[0] for one in before - after}.isdisjoint(one[0] for one in after)


def test_taxa_give_scientific_names_and_are_remembered():
    card({0: FOX, 1: FOX, 2: FOX, 3: FOX})
    say("0.jpg,animal,renard", "1.jpg,animal,Meles meles", "2.jpg,animal,Red deer")
    Path("taxa.csv").write_text(
        "Kind;Scientific name;Rank;Language;taxonID\nRenard;Vulpes  vulpes;Species;fra;12.0\nhare;;;"
    )
    export("camtrapr", "--taxa", "taxa.csv", *deployments(ALL_YEAR))
    assert cells("camtrapr/recordTable.csv", "Species", "scientificName")[0] == ("renard", "Vulpes vulpes")
    assert "without a scientific name: Red deer;" in export("camtrap-dp").err
    assert events("scientificName") == [("Vulpes vulpes",), ("Meles meles",), ("Red deer",), ("",)]
    taxonomic = json.loads(Path("camtrap-dp/datapackage.json").read_text())["taxonomic"]
    fox = {"scientificName": "Vulpes vulpes", "taxonRank": "species", "vernacularNames": {"fra": "renard"}}
    fox["taxonID"] = "12"
    assert fox in taxonomic and all(one["vernacularNames"] for one in taxonomic)
    Path("taxa.csv").write_text("kind,scientificName\nfox,Vulpes vulpes\nfox,Vulpes lagopus")
    assert "line 3" in refusal("export", "out", "--to", "camtrapr", "-o", "x", "--taxa", "taxa.csv", code=3)
