from datetime import datetime, timedelta

from rpca_cli.outputs.survey.naming import Naming
from rpca_cli.outputs.survey.records import Encounter, Record, independent

NOON = datetime(2025, 6, 1, 12)


def records(seen, minutes):
    frames = (
        Record("a", "a", "", 1, NOON + timedelta(minutes=at), Encounter(Naming(kind, "animal", source)))
        for at, kind, source in seen
    )
    return [
        (
            one.time.minute,
            one.kind,
            one.encounter.naming.source,
            one.encounter.frames,
            one.since_last.seconds // 60,
        )
        for one in independent(frames, timedelta(minutes=minutes))
    ]


def test_the_interval_runs_from_the_last_independent_record_of_that_kind():
    seen = [(0, "fox", "learnt"), (12, "badger", "learnt"), (29, "fox", "label"), (30, "fox", "learnt")]
    assert records(seen, 30) == [
        (0, "fox", "label", 2, 0),
        (12, "badger", "learnt", 1, 0),
        (30, "fox", "learnt", 1, 30),
    ]


def test_without_an_interval_only_frames_of_one_instant_are_joined():
    seen = [(0, "fox", "label"), (0, "fox", "label"), (1, "fox", "label")]
    assert records(seen, 0) == [(0, "fox", "label", 2, 0), (1, "fox", "label", 1, 1)]
