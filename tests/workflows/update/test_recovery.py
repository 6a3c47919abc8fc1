"""What happens when the model, the catalogue or the results are lost, restored or made by another command."""

import shutil

import pytest

from rpca_cli.results.catalogue import Results
from tests.running import refusal, rpca


def test_a_deleted_model_is_learnt_anew_from_the_frames_on_disk(running):
    running.model.unlink()
    running.arrive(1)
    assert "learnt anew" in running.update().err
    assert running.model.exists()
    running.assert_each_once()


def test_a_model_from_a_backup_carries_on(running):
    backup = running.model.read_bytes()
    running.arrive(2)
    running.update()
    running.model.write_bytes(backup)
    running.arrive(1)
    assert running.summary()["new"]["frames"] == 1
    running.assert_each_once()


def test_a_damaged_model_stops_the_run_and_is_left_alone(running):
    running.model.write_bytes(b"PK")
    running.arrive(1)
    assert "cam.npz" in refusal(*running.command, code=3)
    assert (running.model.read_bytes(), len(running.rows())) == (b"PK", 20)


@pytest.mark.parametrize("lost", ["", ".rpca", "catalogue.sqlite", "frames.csv", "run.json"])
def test_what_is_deleted_from_the_results_is_made_again(running, lost):
    path = running.results / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    running.arrive(1, age=-1)
    assert running.summary()["frames"] == 21
    running.assert_each_once()


@pytest.mark.parametrize("size", [0, 101, 9000])
def test_a_cut_off_catalogue_is_named_and_rebuilt_from_the_tables(running, size):
    path = running.results / "catalogue.sqlite"
    path.write_bytes(path.read_bytes()[:size])
    running.arrive(1)
    assert "catalogue.sqlite is damaged; restore it, or move it away" in refusal(*running.command, code=3)
    path.unlink()
    assert running.summary()["new"]["frames"] == 1
    running.assert_each_once()


@pytest.mark.parametrize("part", ["", ".rpca"])
def test_results_from_a_backup_catch_up(running, tmp_path, part):
    shutil.copytree(running.results / part, tmp_path / "backup")
    running.arrive(2)
    running.update()
    shutil.rmtree(running.results / part)
    shutil.copytree(tmp_path / "backup", running.results / part)
    running.arrive(1)
    running.update()
    running.assert_each_once()


def test_a_table_that_lost_rows_gets_them_back(running):
    table = running.results / "frames.csv"
    table.write_text("\n".join(table.read_text().splitlines()[:3]))
    running.update()
    running.assert_each_once()


def test_a_newer_format_is_refused_by_name(running):
    with Results.open(running.results, live=True) as results:
        results.catalogue.execute("PRAGMA user_version = 99")
    assert "format version 99" in refusal(*running.command, code=3)


def test_a_model_from_learn_needs_no_wait(site):
    site.arrive(5)
    rpca("learn", site.frames, *site.learning, "-o", site.model, "-q")
    site.update()
    site.assert_each_once()


def test_results_from_detect_outliers_are_continued(site):
    site.model = site.results / "model.npz"
    for _ in range(2):
        site.arrive(6)
        rpca("detect-outliers", site.frames, *site.learning, "-o", site.results, "-q")
        site.arrive(2)
        assert site.summary()["new"]["frames"] == 2
        site.assert_each_once()
