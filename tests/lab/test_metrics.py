import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.comparison import Controls
from clearecho.lab.evaluation.metrics import score
from support import blob_pairs


@given(st.tuples(st.integers(11, 40), st.integers(11, 40)))
def test_scores_equal_those_of_scikit_image(shape):
    clean, noisy = blob_pairs(3, shape).values()
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1}
    ssim = np.mean([structural_similarity(a, b, **wang) for a, b in zip(clean, noisy, strict=True)])
    nmse = np.sum((noisy - clean) ** 2) / np.sum(clean**2)
    psnr_db = peak_signal_noise_ratio(clean, noisy, data_range=1)
    assert score(noisy, clean) == pytest.approx((ssim, nmse, psnr_db), abs=1e-3)


def test_images_smaller_than_the_window_are_scored():
    clean, noisy = blob_pairs(3, (1, 6)).values()
    assert score(clean, clean).ssim == pytest.approx(1)
    assert score(noisy, clean).ssim < 0.99


def test_each_control_does_what_its_name_says():
    training, validation = (Pairs(**blob_pairs(200, seed=seed)) for seed in (0, 1))
    outputs = Controls(training, validation)(training[10:20])
    assert np.array_equal(outputs["nearest"], training.clean[10:20])
    assert np.allclose(outputs["mean"], training.clean.mean(axis=0), atol=1e-6)
    nmse = {name: score(images, training.clean[10:20]).nmse for name, images in outputs.items()}
    assert nmse["ridge"] < 0.2 * min(nmse["none"], nmse["mean"])
