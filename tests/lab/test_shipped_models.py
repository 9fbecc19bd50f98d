"""The shipped models on the live simulator's scenes, whose bodies they were not trained on."""

import numpy as np
import pytest

from clearecho.hw.sim.scenes import SCENES
from clearecho.lab.evaluation.metrics import score
from clearecho.stream.arrays import IDEAL_4X4, WALABOT, WALABOT_US
from clearecho.stream.denoising.denoiser import Denoiser
from clearecho.stream.denoising.loading import shipped_models
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from support import simulated

every_array = pytest.mark.parametrize("array", [WALABOT, WALABOT_US, IDEAL_4X4])


def through_the_chain(scene, array, count=240):
    """The images and their denoised versions, from when people have arrived."""
    imager, denoiser = Imager(ImagingSettings()), Denoiser()
    frames = [denoiser.process(imager.process(raw)) for raw in simulated(count, 30, scene, array)]
    return np.array([(frame.image, frame.denoised) for frame in frames[33:]]).swapaxes(0, 1)


def test_there_is_a_small_model_for_each_array():
    assert set(shipped_models()) == {"walabot", "ideal-4x4"}
    assert all(path.stat().st_size <= 2e6 for path in shipped_models().values())


@every_array
@pytest.mark.parametrize(("name", "ssim", "nmse"), [("paper", 0.92, 0.02), ("two", 0.85, 0.05)])
def test_ghosts_go(array, name, ssim, nmse):
    clean, _ = through_the_chain(SCENES[name]._replace(clutter_db=None), array)
    noisy, denoised = through_the_chain(SCENES[name], array)
    assert score(noisy, clean).nmse > 4 * score(denoised, clean).nmse
    assert score(denoised, clean).ssim >= ssim
    assert score(denoised, clean).nmse <= nmse


@every_array
def test_an_image_with_no_clutter_stays_as_it_is(array):
    assert score(*through_the_chain(SCENES["quiet"], array)).ssim >= 0.95


@every_array
def test_an_empty_room_stays_dark(array):
    images, denoised = through_the_chain(SCENES["empty"], array, 1033)
    assert images.max() > 0.15
    assert np.mean(denoised.max(axis=(1, 2)) < 0.1) >= 0.999
