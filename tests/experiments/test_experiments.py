"""The experiments run, at a small size, and show what the papers claim."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from experiments import missing_pixels, moving_shadow, passers_by, survey, typicality
from experiments.__main__ import main
from experiments.scenes import hall, morphs, turntable
from sample_data.generate import save_image

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_typical_members_are_categorised_with_more_certainty():
    right, weighted, _ = typicality.measured(typicality.TYPICALITY, 4)
    assert right.min() == 1
    assert weighted[2] < typicality.measured(None, 4)[1][2] < weighted[0]


def test_both_mppca_beat_mean_substitution():
    views = turntable(36, 16)
    results = missing_pixels.trials(views, np.random.default_rng(0).random(views.shape) < 0.4)
    assert max(results["itRec"].gap_error, results["EMts"].gap_error) < results["MS"].gap_error


def test_equal_error_rate():
    evidence, labels = np.array([1, 2, 3, 6, 4, 5, 7, 8, 0]), np.array([0, 0, 0, 0, 255, 255, 255, 255, 170])
    assert passers_by.equal_error_rate(evidence, labels) == 0.25


def test_covers_on_a_folder_of_categories(tmp_path, capsys):
    for kind in range(3):
        for index, image in enumerate(morphs(kind, np.linspace(0, 1, 8), side=24)):
            save_image(tmp_path / f"kinds/{kind}/{index}.png", image.astype(np.uint8))
    main(["--only", "covers", "--categories", str(tmp_path / "kinds"), "-o", str(tmp_path)])
    assert "| none | 1 | 1 |" in capsys.readouterr().out


def test_given_folders_are_used(tmp_path, captures, monkeypatch):
    monkeypatch.setattr(passers_by, "_SIZE", (30, 40))
    monkeypatch.setattr(missing_pixels, "_SHARES", np.array([0.1, 0.5]))
    for index, view in enumerate(turntable(12, 12)):
        save_image(tmp_path / f"views/{index}.png", view)
    folders = ["--views", str(tmp_path / "views"), "--sequence", str(captures), "-o", str(tmp_path)]
    main([*folders, "--only", "missing-pixels", "--only", "passers-by"])
    assert "Fig. 9: 30 frames" in (tmp_path / "results.md").read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("fig*.png"))) == 5


@pytest.fixture
def figures(monkeypatch):
    """The figures that were saved, by their files' names."""
    saved, save = {}, Figure.savefig

    def keep(figure, path, **options):
        saved[path.name] = figure
        save(figure, path, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return saved


def cells(table):
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[4:]]
    return {name: rest for name, *rest in rows}


def test_figure_3_draws_less_uncertainty_for_typical_members(figures, tmp_path):
    (table,) = typicality.run(tmp_path, 2)
    weighted, equal = (line.get_ydata() for line in figures["fig3-typicality.png"].axes[1].lines)
    assert weighted[2] < equal[2] and weighted[2] < min(weighted[0], weighted[4]) / 2
    assert list(map(float, cells(table)["typicality"])) == pytest.approx([1, *weighted], rel=0.01)


def test_figure_8_draws_the_squares_in_pca_and_not_in_robust_pca(figures, tmp_path):
    (table,) = moving_shadow.run(tmp_path, 1)
    (plot,) = figures["fig8-shadow.png"].axes
    names, scene = [label.get_text() for label in plot.get_yticklabels()], hall(0)
    tiles = np.asarray(plot.images[0].get_array()).reshape(4, 102, 6, 102)[:, 1:-1, :, 1:-1].swapaxes(1, 2)
    left = {
        name: np.abs(row - scene.clean[::5])[scene.squares[::5]].mean()
        for name, row in zip(names, tiles, strict=True)
    }
    assert left["robust PCA 8"] < 0.05 * left["input"] and left["PCA 8"] > 0.3 * left["input"]
    assert float(cells(table)["robust PCA 8"][0]) < float(cells(table)["PCA 8"][0]) / 10


def test_the_surveys_figures_draw_curves_that_only_the_right_method_rebuilds(figures, tmp_path):
    (table,) = survey.run(tmp_path, 1)

    def roughness(plot):
        return np.abs(np.diff([line.get_ydata() for line in plot.lines], 2)).mean()

    for name in ("survey3-missing.png", "survey4-outliers.png"):
        plots = {plot.get_title(): plot for plot in figures[name].axes}
        assert roughness(figures[name].axes[-1]) < roughness(plots["rebuilt: PCA"]) / 2
    *_, angle, plain_angle = cells(table)["10 sinusoids, 20% missing"]
    assert float(angle) < 1 and float(plain_angle) > 5
