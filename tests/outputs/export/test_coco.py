import cv2
import numpy as np
import pytest

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.outputs.export.polygons import polygons_of, split_mask
from tests.judged import change_rows, frames_of, write_labels
from tests.running import QUICK, picture, rows, rpca

coco = pytest.importorskip("pycocotools.coco")
masks = pytest.importorskip("pycocotools.mask")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def rasterised(polygons, shape):
    return masks.decode(masks.merge(masks.frPyObjects(polygons, *shape))).astype(bool)


def test_pycocotools_reads_back_the_boxes_and_the_masks(captures, export, tmp_path):
    folder = tmp_path / "results"
    rpca("detect-outliers", captures / "frames", "-o", folder, *QUICK)
    export(folder, "coco")
    file, table = coco.COCO(tmp_path / "export.json"), rows(folder / "objects.csv")
    assert len(file.imgs) == 30 and len(table) > 10
    for row, one in zip(table, file.anns.values(), strict=True):
        x, y, width, height, area = (int(row[key]) for key in ("x", "y", "width", "height", "area"))
        assert (file.imgs[one["image_id"]]["file_name"], one["bbox"]) == (row["frame"], [x, y, width, height])
        own = file.annToMask(one) > 0
        assert own.sum() == one["area"] == pytest.approx(area, rel=0.1)
        assert picture(folder / "masks" / row["frame"])[own].all()


@pytest.mark.parametrize("seed", range(20))
def test_small_shapes_keep_every_pixel_and_hole(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((12, 15)) < rng.uniform(0.2, 0.9)
    polygons = polygons_of(mask, origin=(3, 2))
    assert all(len(polygon) >= 8 for polygon in polygons)
    np.testing.assert_array_equal(rasterised(polygons, (14, 18)), np.pad(mask, ((2, 0), (3, 0))))


def test_a_large_shape_has_few_enough_corners_to_edit():
    mask = cv2.circle(np.zeros((500, 500), np.uint8), (250, 250), 170, 1, thickness=140).view(bool)
    (polygon,) = polygons_of(mask)
    assert len(polygon) < 200
    assert (rasterised([polygon], mask.shape) != mask).sum() < 0.05 * mask.sum()


def test_an_object_inside_anothers_box_keeps_its_own_pixels():
    mask = np.zeros((10, 10), bool)
    mask[0], mask[:, 0], mask[9, 9], mask[4:6, 4:6] = True, True, True, True
    large, small = split_mask(mask, [Blob(0, 0, 10, 10, 20, 1), Blob(4, 4, 2, 2, 4, 1)])
    assert (large.sum(), small.sum()) == (20, 4)


def test_without_a_mask_or_a_verdict_nothing_looks_empty(folder, export, tmp_path):
    frames = frames_of(folder)
    (folder / f"masks/{frames[1].name}.png").unlink()
    change_rows(folder, {0: {"verdict": Verdict.OBSTRUCTED, "reason": "fog"}})
    labels = write_labels(tmp_path / "labels.csv", {frames[2].frame: "empty", frames[3].frame: "occupied"})
    document, warnings = export(folder, "coco", "--labels", labels)
    assert [image["file_name"] for image in document["images"]] == [frame.frame for frame in frames[1:]]
    assert "obstructed: fog" in warnings and "rectangles as outlines: 2" in warnings
    assert [one["image_id"] for one in document["annotations"]] == [1, 3, 4, 7]
    unmasked, labelled, *_ = document["annotations"]
    assert unmasked["segmentation"] == [[5, 20, 25, 20, 25, 40, 5, 40]]
    assert (labelled["bbox"], labelled["score"]) == ([0, 0, 80, 60], 1)
