"""Every entry point treats what is masked as a gap, whatever lies under the mask."""

import numpy as np
import pytest

import rpca_cli
from rpca_cli.estimators import RobustPCA, SubspaceClassifier

RNG = np.random.default_rng(0)
WHOLE = RNG.normal(size=(40, 2)) @ RNG.normal(size=(2, 48)) * 10 + 120
GAPS = RNG.random(WHOLE.shape) < 0.15
MASKED = np.ma.masked_array(np.where(GAPS, 9.97e36, WHOLE), GAPS)
WITH_NAN = MASKED.filled(np.nan)
CLASSES = np.arange(40) % 2


@pytest.mark.parametrize("given", [MASKED, list(MASKED)], ids=["array", "list"])
def test_estimators(given):
    fitted = RobustPCA(2).fit(given)
    assert np.abs(fitted.inverse_transform(fitted.transform(given)) - WHOLE).max() < 1
    assert fitted.score(given) == fitted.score(WITH_NAN)
    stepwise = (RobustPCA(2, method="em").partial_fit(rows) for rows in (given, WITH_NAN))
    assert np.array_equal(*(one.components_ for one in stepwise))
    scores = (SubspaceClassifier(2).fit(rows, CLASSES).decision_function(rows) for rows in (given, WITH_NAN))
    assert np.array_equal(*scores)


def test_a_masked_sample_weight_is_zero_and_what_has_no_meaning_is_refused():
    weights = np.ma.masked_array(np.ones(40), CLASSES)
    assert np.allclose(
        RobustPCA(2, method="wpca").fit(WHOLE, None, weights).mean_, WHOLE[::2].mean(0), atol=0.01
    )
    with pytest.raises(ValueError, match="masked"):
        RobustPCA(2, method="pca").fit(MASKED)
    with pytest.raises(ValueError, match="masked"):
        SubspaceClassifier(2).fit(WHOLE, np.ma.masked_array(CLASSES, GAPS[:, 0]))


@pytest.mark.parametrize("shape", [(48,), (6, 8), (4, 4, 3)])
@pytest.mark.parametrize("convert", [np.ma.asarray, list])
def test_functions(shape, convert):
    given, with_nan = convert(MASKED.reshape(40, *shape)), WITH_NAN.reshape(40, *shape)
    model, same = (rpca_cli.learn(frames, method="irls", rank=2) for frames in (given, with_nan))
    assert np.allclose(model.components, same.components, atol=1e-3)
    rebuilt = rpca_cli.reconstruct(model, given).reconstruction
    assert np.median(np.abs(rebuilt.reshape(WHOLE.shape) - WHOLE)[GAPS]) < 0.5
    assert (
        not rpca_cli.detect_outliers(model, given)
        .mask[np.isnan(with_nan).reshape(40, *shape[:2], -1).any(-1)]
        .any()
    )


def test_masked_bytes_stay_bytes_and_masked_maps_are_gaps():
    frames, gaps = WHOLE.clip(0, 255).astype(np.uint8).reshape(40, 6, 8), GAPS.reshape(40, 6, 8)
    spoilt = np.where(gaps, np.uint8(255), frames)
    expected = rpca_cli.learn(frames, method="wpca", rank=2, missing=gaps).mean
    for given, maps in [
        (np.ma.masked_array(spoilt, gaps), {}),
        (spoilt, {"pixel_weights": np.ma.masked_array(np.where(gaps, -9999, 1), gaps)}),
        (spoilt, {"missing": np.ma.masked_array(np.zeros(gaps.shape, bool), gaps)}),
    ]:
        assert np.allclose(rpca_cli.learn(given, method="wpca", rank=2, **maps).mean, expected, atol=0.1)
    weights = np.ma.masked_array(np.ones(40), CLASSES)
    mean = rpca_cli.learn(frames, method="wpca", rank=2, frame_weights=weights).mean
    assert np.allclose(mean, frames[::2].mean(0), atol=0.1)
